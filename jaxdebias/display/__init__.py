"""Show results as terminal text, HTML, LaTeX and charts. Users' text never acts as markup."""
