instrument: gamma
target:
  part: xc7z020clg400-1
  clock_mhz: 125.0
  sample_rate_hz: null
frame_samples: 2048000
sample_period_s: 1.0e-08
kev_per_bin: 1.5000001433492496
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
  min_duration: 37
  duration_bins: 8
  duration_shift: 4
  single_samples: 22
  noise_bins: 6
filters:
  decay_samples: 25.3943
  sections:
  - delay: 0
    length: 96
    memory: 1
    gain: -0.000373366
  boost: 0
  track_decay: false
  leakage_codes: 0.0
  baseline_samples: 32768
  trigger_samples: 6
  noise_codes: 1.35079
  threshold_codes: 18.2616
  tail_slope: 0.944069
  tail_limit_codes: 164.354
  light_samples: 16
  light_is_current: false
  slow_samples: 0
  slow_threshold_codes: 1.0
  hold_samples: 18
  shortest_samples: 8
  lead_samples: 1
  overlap_samples: 9
  gap_samples: 24
  mean_samples: 175
  single_samples: 36
  typical_samples: 30.05
  resets: false
  recovery_samples: 32
  stuck_samples: 128
  highest_rate: 0.0111
  ceiling: 7177
  channels: 2048
  codes_per_channel: 3.98274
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
  codes_per_kev: 2.654750364197901
  fwhm_at_1_mev_kev: 49.865208005874806
  shortest_rise_samples: 2.01611
  longest_rise_samples: 4.21987
  smoothing_samples: 0.0
  decay_samples: 25.3943
  coupling_samples: null
  noise_codes: 2.25676
  current_noise_codes: 0.0590205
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
  frames: 500
  float_steps: 1000
  quantized_steps: 1000
  batch_frames: 16
  learning_rate: 0.006
  lowest_rate: 0.002035152636447734
  highest_rate: 0.02035152636447734
tolerance:
  spectrum_kl: 0.02
  rate_fraction: 0.02
