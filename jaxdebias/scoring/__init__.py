"""Scoring methods: small frozen values, each with a pure function of `Candidates`."""
