# The gamma spectrometer, for the signal of the pile-up paper: 10 MS/s, pulses 19 samples long.
# `pulsegate train gamma --data RECORDING` sets `adc` and `views` for another detector.
instrument: gamma
weights: gamma

frame_samples: 2048000
sample_period_s: 1.0e-7
kev_per_bin: 1.626953125  # 1666 keV over 1024 bins

adc:
  signed: true
  baseline: 0
  polarity: positive
  codes_per_unit: 32  # the noise is 3.2 codes

energy_bins: 1024
views:
  # Zero-crossing segments, as in the paper. Sharp, but few are lone pulses above 0.2 a sample.
  - name: raw
    threshold: 0
    gain: 0.03125
    min_duration: 4
    duration_bins: 16
    duration_shift: 1
    single_samples: 22
  # The tail cancelled twice. It is noisier, but keeps the most pulses apart and places lines best.
  - name: short
    pole_zero: 0.7165  # exp(-1 / decay)
    cancel_twice: true
    threshold: 16
    hold_samples: 1
    gain: 0.388
    min_duration: 2
    duration_bins: 8
    single_samples: 4
    noise_bins: 10
  # The tail cancelled once, so a lone pulse is 5 or 6 samples long. Sharp at low energies.
  - name: fast
    pole_zero: 0.7165
    threshold: 16
    hold_samples: 4
    gain: 0.11
    min_duration: 5
    duration_bins: 8
    single_samples: 6

network:
  channels: [16, 16, 24]
  head_channels: [32, 24, 24, 16]

target:
  clock_mhz: 125
