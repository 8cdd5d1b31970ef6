# The gamma spectrometer for CdZnTe on an RC preamplifier and a Red Pitaya STEMlab 125-14.
# `pulsegate train gamma-redpitaya --data RECORDING` sets all of this for another detector.
instrument: gamma
weights: gamma-redpitaya
target: {part: xc7z010clg400-1, clock_mhz: 125}

# 100 ms, of which the serial link needs 56 for a spectrum of 2,048 channels.
frame_samples: 12500000
sample_period_s: 8.0e-9
kev_per_bin: 1

adc: {bits: 14, baseline: -7000, polarity: positive, codes_per_unit: 1}

filters:
  decay_samples: 6250
  track_decay: true
  baseline_samples: 65536
  trigger_samples: 11
  noise_codes: 0.87
  threshold_codes: 5.4
  hold_samples: 3
  shortest_samples: 16
  lead_samples: 5
  overlap_samples: 15
  gap_samples: 8
  mean_samples: 90
  single_samples: 62
  typical_samples: 43
  recovery_samples: 64
  ceiling: 6140
  channels: 2048
  codes_per_channel: 1
  method: classical

views:
  - {name: piled, min_duration: 63, duration_bins: 8, duration_shift: 5}

# What `generate` and `train` simulate.
readout:
  kind: rc
  codes_per_kev: 1
  fwhm_at_1_mev_kev: 8
  shortest_rise_samples: 12
  longest_rise_samples: 36
  decay_samples: 6250
  noise_codes: 2
  current_noise_codes: 0.03

# A level and a layer less than gamma-hpge's, to fit the part.
network: {channels: [4, 8], head_channels: [8]}
training: {frames: 200, float_steps: 1000, quantized_steps: 50, lowest_rate: 0.00023, highest_rate: 0.023}
