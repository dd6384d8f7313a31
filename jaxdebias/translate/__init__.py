"""`Translator`: text to requests for a model, and its results back to text."""
