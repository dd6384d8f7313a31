"""One module for each family of checkpoints in the layout of `transformers`."""
