"""Hide from the model all that is not prose, and put it back into the translation."""
