"""What depends on the model: one value that holds it, and the probe that measures it."""
