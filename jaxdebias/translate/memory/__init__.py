"""A translation memory at work: exact matches are filled in, and fuzzy ones steer the search."""
