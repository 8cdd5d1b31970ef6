"""`train` for the tagger."""
