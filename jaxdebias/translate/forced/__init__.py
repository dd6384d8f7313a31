"""Forced scoring: the log-probabilities and the attention of a given target."""
