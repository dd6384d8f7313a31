"""One Flax NNX encoder-decoder, shaped by a config."""
