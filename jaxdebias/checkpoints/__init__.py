"""Turn a hub name or a folder into a model and its tokenizer."""
