# The gamma spectrometer for germanium on a Red Pitaya STEMlab 125-14: 4,096 channels of 0.5 keV.
# `pulsegate train gamma-redpitaya --data RECORDING` sets all of this for another detector.
instrument: gamma
weights: gamma-redpitaya
target: {part: xc7z010clg400-1, clock_mhz: 125}

# 134 ms, in which the serial link carries a spectrum.
frame_samples: 16768000
sample_period_s: 8.0e-9
kev_per_bin: 0.5

adc: {bits: 14, baseline: -7000, polarity: positive, codes_per_unit: 1}

filters:
  decay_samples: 6250
  track_decay: true
  baseline_samples: 524288
  trigger_samples: 8
  noise_codes: 0.77
  threshold_codes: 4.75
  hold_samples: 3
  shortest_samples: 16
  lead_samples: 4
  overlap_samples: 11
  gap_samples: 5
  mean_samples: 460
  single_samples: 58
  typical_samples: 39
  recovery_samples: 53
  ceiling: 6140
  channels: 4096
  codes_per_channel: 0.5
  method: network

views:
  - {name: piled, min_duration: 59, duration_bins: 8, duration_shift: 5}

# What `generate` and `train` simulate.
readout:
  kind: rc
  codes_per_kev: 1
  fwhm_at_1_mev_kev: 1.35
  shortest_rise_samples: 12.5
  longest_rise_samples: 37.5
  decay_samples: 6250
  noise_codes: 1.5
  current_noise_codes: 0.004

# A level and a layer less than gamma-hpge's, to fit the part.
network: {channels: [4, 8], head_channels: [8]}
training: {frames: 200, float_steps: 1000, quantized_steps: 50, lowest_rate: 0.00025, highest_rate: 0.025}
