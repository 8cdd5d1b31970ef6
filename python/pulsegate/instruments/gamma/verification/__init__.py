"""`sim` for the spectrometer: benches, soaks and their inputs."""
