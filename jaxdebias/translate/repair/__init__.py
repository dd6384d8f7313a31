"""Find omissions and hallucinations by the attention of the search, and translate again."""
