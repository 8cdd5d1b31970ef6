instrument: gamma
target:
  part: xc7z010clg400-1
  clock_mhz: 125.0
  sample_rate_hz: null
frame_samples: 12500000
sample_period_s: 8.0e-09
kev_per_bin: 0.6852233375121854
kev_offset: 0.0
adc:
  bits: 14
  signed: true
  baseline: 1000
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
  min_duration: 42
  duration_bins: 8
  duration_shift: 4
  single_samples: 22
  noise_bins: 6
filters:
  decay_samples: 2000.05
  track_decay: true
  leakage_codes: 0.0
  baseline_samples: 1048576
  trigger_samples: 11
  noise_codes: 0.856774
  threshold_codes: 5.312
  tail_share: 0.0
  hold_samples: 3
  shortest_samples: 16
  lead_samples: 2
  overlap_samples: 21
  gap_samples: 8
  mean_samples: 2048
  single_samples: 41
  typical_samples: 33.67
  resets: false
  recovery_samples: 58
  ceiling: 6789
  channels: 2048
  codes_per_channel: 0.685214
  held_line: null
  method: classical
signal:
  pulse_samples: 19
  decay_samples: 3.0
  decay_spread_samples: 0.1
  rise_samples: 0.1
  rise_spread_samples: 0.001
  noise_units: 0.1
readout:
  kind: rc
  codes_per_kev: 0.9999863730382865
  fwhm_at_1_mev_kev: 7.418270572969083
  shortest_rise_samples: 12.6658
  longest_rise_samples: 12.6658
  smoothing_samples: 0.0
  decay_samples: 2000.05
  coupling_samples: null
  noise_codes: 2.00931
  current_noise_codes: 0.0
  shot_noise_codes: 0.0
  leakage_codes: 0.0
  reset_codes: null
  reset_samples: 1.0
network:
  channels:
  - 4
  - 8
  head_channels:
  - 8
  attention: true
  rate_embedding: true
  weight_bits: 12
  activation_bits: 14
training:
  frames: 16
  float_steps: 2
  quantized_steps: 1
  batch_frames: 8
  learning_rate: 0.005
  lowest_rate: 0.000297000297000297
  highest_rate: 0.0297000297000297
tolerance:
  spectrum_kl: 0.02
  rate_fraction: 0.02
