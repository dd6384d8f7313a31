"""Show users' text safely: in a terminal, in a page and in LaTeX."""
