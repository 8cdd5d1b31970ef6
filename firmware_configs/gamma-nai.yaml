# The gamma spectrometer for NaI on a photomultiplier: 100 MS/s.
# benchmarks/gamma_weights.py learned every key from a simulated recording:
# see weights/gamma-nai/config.yaml.
# `pulsegate train gamma-nai --data RECORDING` does so for another detector.
instrument: gamma
weights: gamma-nai
