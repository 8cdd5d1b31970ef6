instrument: gamma
target:
  part: xc7z020clg400-1
  clock_mhz: 125.0
  sample_rate_hz: null
frame_samples: 2048000
sample_period_s: 1.0e-07
kev_per_bin: 1.626953125
kev_offset: 0.0
adc:
  bits: 16
  signed: true
  baseline: 0
  polarity: positive
  codes_per_unit: 32.0
  float_baseline: 0.0
  units_per_float: 1.0
energy_bins: 1024
count_bits: 16
views:
- name: raw
  pole_zero: 0.0
  cancel_twice: false
  threshold: 0
  hold_samples: 0
  gain: 0.03125
  min_duration: 4
  duration_bins: 16
  duration_shift: 1
  single_samples: 22
  noise_bins: 6
- name: short
  pole_zero: 0.7165
  cancel_twice: true
  threshold: 16
  hold_samples: 1
  gain: 0.388
  min_duration: 2
  duration_bins: 8
  duration_shift: 0
  single_samples: 4
  noise_bins: 10
- name: fast
  pole_zero: 0.7165
  cancel_twice: false
  threshold: 16
  hold_samples: 4
  gain: 0.11
  min_duration: 5
  duration_bins: 8
  duration_shift: 0
  single_samples: 6
  noise_bins: 6
filters: null
signal:
  pulse_samples: 19
  decay_samples: 3.0
  decay_spread_samples: 0.1
  rise_samples: 0.1
  rise_spread_samples: 0.001
  noise_units: 0.1
readout: null
network:
  channels:
  - 16
  - 16
  - 24
  head_channels:
  - 32
  - 24
  - 24
  - 16
  attention: true
  rate_embedding: true
  weight_bits: 12
  activation_bits: 14
training:
  frames: 8000
  float_steps: 30000
  quantized_steps: 1000
  batch_frames: 8
  learning_rate: 0.005
  lowest_rate: 0.0001
  highest_rate: 0.3
tolerance:
  spectrum_kl: 0.02
  rate_fraction: 0.02
