"""The compiled beam search, and the batching around it."""
