"""`train` for the spectrometer."""
