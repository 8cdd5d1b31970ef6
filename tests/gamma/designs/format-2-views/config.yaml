instrument: gamma
target:
  part: xc7z020clg400-1
  clock_mhz: 100.0
  sample_rate_hz: null
frame_samples: 500000
sample_period_s: 1.0e-07
kev_per_bin: 0.7502488175618948
kev_offset: -0.3751244087809474
adc:
  bits: 16
  signed: true
  baseline: 1000
  polarity: positive
  codes_per_unit: 10.121004758629624
  float_baseline: 0.0
  units_per_float: 1.0
energy_bins: 1024
count_bits: 16
views:
- name: raw
  pole_zero: 0.0
  cancel_twice: false
  threshold: 16
  hold_samples: 1
  gain: 0.09893644681372649
  min_duration: 5
  duration_bins: 16
  duration_shift: 1
  single_samples: 21
  noise_bins: 12
- name: short
  pole_zero: 0.7788334230323071
  cancel_twice: false
  threshold: 12
  hold_samples: 1
  gain: 0.44424482776314383
  min_duration: 2
  duration_bins: 8
  duration_shift: 0
  single_samples: 2
  noise_bins: 39
- name: fast
  pole_zero: 0.7788334230323071
  cancel_twice: false
  threshold: 12
  hold_samples: 1
  gain: 0.44424482776314383
  min_duration: 2
  duration_bins: 8
  duration_shift: 0
  single_samples: 2
  noise_bins: 39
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
  float_steps: 60
  quantized_steps: 3
  batch_frames: 8
  learning_rate: 0.005
  lowest_rate: 0.0005797101449275362
  highest_rate: 0.17391304347826086
tolerance:
  spectrum_kl: 0.02
  rate_fraction: 0.02
