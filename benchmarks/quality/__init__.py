"""The figures of the pages on quality, methods, text and training."""
