instrument: gamma
target:
  part: xc7z020clg400-1
  clock_mhz: 125.0
  sample_rate_hz: null
frame_samples: 2048000
sample_period_s: 1.25e-08
kev_per_bin: 0.010000027176228022
kev_offset: 0.0
kev_curvature: 0.0
adc:
  bits: 16
  signed: false
  baseline: 4491
  polarity: positive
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
  min_duration: 22
  duration_bins: 8
  duration_shift: 3
  single_samples: 22
  noise_bins: 6
filters:
  decay_samples: null
  sections: []
  boost: 0
  track_decay: false
  leakage_codes: 0.00289746
  baseline_samples: 262144
  baseline_smoothing_samples: 1
  trigger_samples: 4
  noise_codes: 6.37661
  threshold_codes: 39.535
  tail_slope: 0.0
  tail_limit_codes: null
  light_samples: 1
  light_is_current: false
  slow_samples: 30
  slow_threshold_codes: 14.4767
  hold_samples: 3
  shortest_samples: 8
  lead_samples: 2
  overlap_samples: 6
  gap_samples: 1
  mean_samples: 187
  single_samples: 21
  typical_samples: 14.01
  resets: true
  recovery_samples: 37
  stuck_samples: 128
  highest_rate: 0.04
  ceiling: 53183
  channels: 2048
  codes_per_channel: 1.29908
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
  kind: reset
  codes_per_kev: 129.91526283707626
  fwhm_at_1_mev_kev: 1.5236886537370689
  shortest_rise_samples: 3.49577
  longest_rise_samples: 8.25856
  smoothing_samples: 0.0
  decay_samples: null
  coupling_samples: null
  noise_codes: 9.01649
  current_noise_codes: 0.0577371
  shot_noise_codes: 0.0
  leakage_codes: 0.00289746
  reset_codes: 51360.0
  reset_samples: 14.0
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
  frames: 2400
  float_steps: 2500
  quantized_steps: 125
  batch_frames: 16
  learning_rate: 0.006
  lowest_rate: 0.0073284477015323115
  highest_rate: 0.07328447701532312
tolerance:
  spectrum_kl: 0.02
  rate_fraction: 0.02
