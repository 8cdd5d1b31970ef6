"""`run`, `compare` and `generate` for the spectrometer."""
