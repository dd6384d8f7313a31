"""Read text files, and write any file whole or not at all."""
