"""One module for each kind of n-best file."""

Line = tuple[str, str]
"""A line's place, such as `lists.txt, line 3`, which error messages name, and its text."""
