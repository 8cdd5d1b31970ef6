instrument: gamma
target:
  part: xc7z020clg400-1
  clock_mhz: 125.0
  sample_rate_hz: null
frame_samples: 4000000
sample_period_s: 1.0e-08
kev_per_bin: 0.2
kev_offset: 0.0
adc:
  bits: 16
  signed: false
  baseline: 2000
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
  min_duration: 47
  duration_bins: 8
  duration_shift: 5
  single_samples: 22
  noise_bins: 6
filters:
  decay_samples: 5000.0
  track_decay: true
  leakage_codes: 0.0
  baseline_samples: 262144
  trigger_samples: 6
  noise_codes: 1.16
  threshold_codes: 7.2
  tail_share: 0.0
  hold_samples: 3
  shortest_samples: 16
  lead_samples: 3
  overlap_samples: 9
  gap_samples: 3
  mean_samples: 320
  single_samples: 46
  typical_samples: 31.5
  resets: false
  recovery_samples: 43
  ceiling: 58980
  channels: 16384
  codes_per_channel: 0.4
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
  codes_per_kev: 2.0
  fwhm_at_1_mev_kev: 1.35
  shortest_rise_samples: 10.0
  longest_rise_samples: 30.0
  smoothing_samples: 0.0
  decay_samples: 5000.0
  coupling_samples: null
  noise_codes: 2.0
  current_noise_codes: 0.009
  shot_noise_codes: 0.0
  leakage_codes: 0.0
  reset_codes: null
  reset_samples: 1.0
network:
  channels:
  - 4
  - 8
  - 8
  head_channels:
  - 8
  - 8
  attention: true
  rate_embedding: true
  weight_bits: 12
  activation_bits: 14
training:
  frames: 400
  float_steps: 1000
  quantized_steps: 50
  batch_frames: 8
  learning_rate: 0.005
  lowest_rate: 0.0003
  highest_rate: 0.03
tolerance:
  spectrum_kl: 0.02
  rate_fraction: 0.02
