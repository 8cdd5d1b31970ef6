# The gamma spectrometer for LaBr3 on a photomultiplier: 500 MS/s, four samples a clock.
# `pulsegate train gamma-labr3 --data RECORDING` sets all of this for another detector.
instrument: gamma
weights: gamma-labr3
target: {clock_mhz: 125, sample_rate_hz: 500000000}

frame_samples: 5000000
sample_period_s: 2.0e-9
kev_per_bin: 1.5

adc: {signed: false, baseline: 15000, polarity: negative, codes_per_unit: 1}

filters:
  decay_samples: 9.01
  baseline_samples: 8192
  trigger_samples: 2
  noise_codes: 2.4
  threshold_codes: 15
  hold_samples: 1
  shortest_samples: 8
  lead_samples: 1
  overlap_samples: 3
  gap_samples: 1
  mean_samples: 11
  single_samples: 21
  typical_samples: 14.2
  recovery_samples: 14
  ceiling: 8800
  channels: 2048
  codes_per_channel: 5.988
  highest_rate: 0.0636
  method: network

views:
  - {name: piled, min_duration: 22, duration_bins: 8, duration_shift: 3}

# What `generate` and `train` simulate.
readout:
  kind: photomultiplier
  codes_per_kev: 4
  fwhm_at_1_mev_kev: 23.6
  shortest_rise_samples: 3
  longest_rise_samples: 3
  smoothing_samples: 2
  decay_samples: 9
  noise_codes: 2.5

network: {channels: [12, 12, 16], head_channels: [12]}
training: {frames: 800, float_steps: 1000, batch_frames: 16, learning_rate: 0.006, lowest_rate: 0.007, highest_rate: 0.07}
