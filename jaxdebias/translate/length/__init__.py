"""A predictor of the output's length, for the methods that need an expected length."""
