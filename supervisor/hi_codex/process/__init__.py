"""Starting other processes, talking to them and ending them."""
