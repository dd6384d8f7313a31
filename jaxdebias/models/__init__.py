"""The Flax NNX networks, and their wrappers for the search and for forced scoring."""
