# The gamma spectrometer for X-rays in a silicon drift detector with a reset preamplifier: 80 MS/s.
# benchmarks/gamma_weights.py learned every key from a simulated recording:
# see weights/gamma-sdd/config.yaml.
# `pulsegate train gamma-sdd --data RECORDING` does so for another detector.
instrument: gamma
weights: gamma-sdd
