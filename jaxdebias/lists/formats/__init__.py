"""One module for each kind of n-best file."""
