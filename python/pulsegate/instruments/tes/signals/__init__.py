"""What the tagger takes in: recordings, and simulated detectors."""
