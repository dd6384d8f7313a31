"""The ways in which a search chooses among continuations: by beam, or by sampling."""
