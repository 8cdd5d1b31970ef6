"""`run`, `compare` and `generate` for the tagger."""
