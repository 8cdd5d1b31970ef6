# The gamma spectrometer for LaBr3 on a photomultiplier: 250 MS/s, two samples a clock.
# `pulsegate train gamma-labr3 --data RECORDING` sets all of this for another detector.
instrument: gamma
weights: gamma-labr3
target: {clock_mhz: 125, sample_rate_hz: 250000000}

frame_samples: 2500000
sample_period_s: 4.0e-9
kev_per_bin: 1.5

adc: {signed: false, baseline: 15000, polarity: negative, codes_per_unit: 1}

filters:
  decay_samples: 4.505
  baseline_samples: 8192
  trigger_samples: 1
  noise_codes: 3.2
  threshold_codes: 20
  hold_samples: 1
  lead_samples: 0
  overlap_samples: 2
  gap_samples: 1
  mean_samples: 6
  single_samples: 11
  typical_samples: 7
  recovery_samples: 9
  ceiling: 8800
  channels: 2048
  codes_per_channel: 5.992
  method: network

views:
  - {name: piled, min_duration: 12, duration_bins: 8, duration_shift: 3}

# What `generate` and `train` simulate.
readout:
  kind: photomultiplier
  codes_per_kev: 4
  fwhm_at_1_mev_kev: 23.6
  shortest_rise_samples: 1.5
  longest_rise_samples: 1.5
  smoothing_samples: 1
  decay_samples: 4.5
  noise_codes: 2.5

network: {channels: [4, 8, 8], head_channels: [8, 8]}
training: {frames: 400, float_steps: 1000, quantized_steps: 50, lowest_rate: 0.0014, highest_rate: 0.14}
