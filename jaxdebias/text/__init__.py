"""Lines, sentences, words and languages, in any script."""
