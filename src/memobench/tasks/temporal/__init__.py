"""Tasks about remembering when, how often and in what order things happened."""
