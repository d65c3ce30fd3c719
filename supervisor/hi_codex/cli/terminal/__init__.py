"""What a terminal shows while a job works or after it: the view, the prompt and the tables."""
