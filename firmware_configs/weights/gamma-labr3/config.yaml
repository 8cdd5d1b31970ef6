instrument: gamma
target:
  part: xc7z020clg400-1
  clock_mhz: 125.0
  sample_rate_hz: 500000000.0
frame_samples: 5000000
sample_period_s: 2.0e-09
kev_per_bin: 1.5
kev_offset: 0.0
kev_curvature: 0.0
adc:
  bits: 16
  signed: false
  baseline: 15000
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
  min_duration: 22
  duration_bins: 8
  duration_shift: 3
  single_samples: 22
  noise_bins: 6
filters:
  decay_samples: 9.01
  sections: []
  boost: 0
  track_decay: false
  leakage_codes: 0.0
  baseline_samples: 8192
  baseline_smoothing_samples: 1
  trigger_samples: 2
  noise_codes: 2.4
  threshold_codes: 15.0
  tail_slope: 0.0
  tail_limit_codes: null
  light_samples: 1
  light_is_current: false
  slow_samples: 0
  slow_threshold_codes: 1.0
  hold_samples: 1
  shortest_samples: 8
  lead_samples: 1
  overlap_samples: 3
  gap_samples: 1
  mean_samples: 11
  single_samples: 21
  typical_samples: 14.2
  resets: false
  recovery_samples: 14
  stuck_samples: 256
  highest_rate: 0.0636
  ceiling: 8800
  channels: 2048
  codes_per_channel: 5.988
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
  codes_per_kev: 4.0
  fwhm_at_1_mev_kev: 23.6
  shortest_rise_samples: 3.0
  longest_rise_samples: 3.0
  smoothing_samples: 2.0
  decay_samples: 9.0
  coupling_samples: null
  noise_codes: 2.5
  current_noise_codes: 0.0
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
  quantized_steps: 50
  batch_frames: 16
  learning_rate: 0.006
  lowest_rate: 0.007
  highest_rate: 0.07
tolerance:
  spectrum_kl: 0.02
  rate_fraction: 0.02
