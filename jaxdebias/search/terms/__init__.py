"""Whatever adds to a score during the search, or keeps a state for each hypothesis."""
