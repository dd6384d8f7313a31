"""N-best lists: the container, its files, and reranking on the device."""
