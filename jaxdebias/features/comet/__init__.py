"""COMET and CometKiwi: their networks, their checkpoints, and scoring with them."""
