instrument: gamma
target:
  part: xc7z020clg400-1
  clock_mhz: 125.0
  sample_rate_hz: null
frame_samples: 2048000
sample_period_s: 1.0e-08
kev_per_bin: 1.5000015445532102
kev_offset: 0.0
kev_curvature: 0.0
adc:
  bits: 16
  signed: false
  baseline: 60000
  polarity: negative
  codes_per_unit: 1.0
  float_baseline: 0.0
  units_per_float: 1.0
energy_bins: 1024
count_bits: 16
views:
- name: piled
  pole_zero: 0.0
  cancel_twice: false
  threshold: 0
  hold_samples: 0
  gain: 0.03125
  min_duration: 36
  duration_bins: 8
  duration_shift: 4
  single_samples: 22
  noise_bins: 6
filters:
  decay_samples: 25.4583
  sections:
  - delay: 0
    length: 96
    memory: 1
    gain: -0.000374996
  boost: 0
  track_decay: false
  leakage_codes: 0.0
  baseline_samples: 32768
  baseline_smoothing_samples: 1
  trigger_samples: 7
  noise_codes: 1.31274
  threshold_codes: 18.1061
  tail_slope: 0.864892
  tail_limit_codes: 162.955
  light_samples: 16
  light_is_current: false
  slow_samples: 0
  slow_threshold_codes: 1.0
  hold_samples: 16
  shortest_samples: 8
  lead_samples: 7
  overlap_samples: 5
  gap_samples: 22
  mean_samples: 160
  single_samples: 35
  typical_samples: 29.75
  resets: false
  recovery_samples: 36
  stuck_samples: 128
  highest_rate: 0.0116
  ceiling: 7161
  channels: 2048
  codes_per_channel: 3.97379
  held_line: null
  method: network
signal:
  pulse_samples: 19
  decay_samples: 3.0
  decay_spread_samples: 0.1
  rise_samples: 0.1
  rise_spread_samples: 0.001
  noise_units: 0.1
readout:
  kind: photomultiplier
  codes_per_kev: 2.6493100631171416
  fwhm_at_1_mev_kev: 48.88539975507138
  shortest_rise_samples: 2.0971
  longest_rise_samples: 4.21993
  smoothing_samples: 0.0
  decay_samples: 25.4583
  coupling_samples: null
  noise_codes: 2.32136
  current_noise_codes: 0.0740271
  shot_noise_codes: 0.0
  leakage_codes: 0.0
  reset_codes: null
  reset_samples: 1.0
network:
  channels:
  - 12
  - 12
  - 16
  head_channels:
  - 12
  attention: true
  rate_embedding: true
  weight_bits: 12
  activation_bits: 14
training:
  frames: 800
  float_steps: 1000
  quantized_steps: 1000
  batch_frames: 16
  learning_rate: 0.006
  lowest_rate: 0.0016695652173913042
  highest_rate: 0.016695652173913042
tolerance:
  spectrum_kl: 0.02
  rate_fraction: 0.02
