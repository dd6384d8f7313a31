"""Vocabularies, and the tokens that each model family expects around a text."""
