"""From parallel text to a model that the decoder loads."""
