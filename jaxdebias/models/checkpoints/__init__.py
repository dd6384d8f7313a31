"""Turn a hub name or a folder into a model and its tokenizer. One module for each family."""
