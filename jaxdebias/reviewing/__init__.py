"""Say which translations are likely to be wrong, and where. No reference is needed."""
