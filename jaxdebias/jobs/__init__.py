"""Corpora of any size: windows, lists kept on disk, resuming, and several hosts."""
