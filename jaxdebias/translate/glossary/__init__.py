"""The words that a user prescribes: terms of a glossary, and required and forbidden phrases."""
