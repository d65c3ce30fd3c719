"""One handle for a run or a batch, through which every front end finds, reads and steers it."""
