"""Text and n-best files, to and from plain records."""
