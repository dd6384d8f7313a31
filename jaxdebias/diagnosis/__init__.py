"""Explain where systems lose quality, and how they differ. Each question has a module."""
