"""Metrics, significance and tuning."""
