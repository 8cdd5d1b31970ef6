"""What the spectrometer takes in: recordings, and simulated detectors."""
