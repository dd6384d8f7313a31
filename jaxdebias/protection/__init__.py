"""Hide markup and code from the model, and put them back into the translation."""
