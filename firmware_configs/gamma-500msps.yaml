# The gamma spectrometer for a digitizer of 500 MS/s, which gives it four samples a clock.
# Its pulses are still 19 samples long; `pulsegate train --data RECORDING` learns others.
instrument: gamma
weights: gamma
sample_period_s: 2.0e-9
target:
  part: xc7z030fbg676-1
  clock_mhz: 125
  sample_rate_hz: 5.0e+8
