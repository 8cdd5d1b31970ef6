"""The gamma spectrometer: pile-up correction from energy-duration matrices."""
