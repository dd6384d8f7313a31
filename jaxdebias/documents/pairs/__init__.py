"""Pairs of texts for a memory or a glossary, from tables, TMX, gettext and XLIFF."""
