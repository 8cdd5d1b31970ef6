"""Users' files in, and results out."""
