"""A run's messages: the commands that bring them, their queue and the turns that they start."""
