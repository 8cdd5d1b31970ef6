# The gamma spectrometer for germanium on an RC preamplifier: 100 MS/s, 16,384 channels of 0.2 keV.
# `pulsegate train gamma-hpge --data RECORDING` sets all of this for another detector.
instrument: gamma
weights: gamma-hpge
target: {clock_mhz: 125}

frame_samples: 4000000
sample_period_s: 1.0e-8
kev_per_bin: 0.2

adc: {signed: false, baseline: 2000, polarity: positive, codes_per_unit: 1}

filters:
  decay_samples: 5000
  track_decay: true
  baseline_samples: 262144
  trigger_samples: 6
  noise_codes: 1.16
  threshold_codes: 7.2
  hold_samples: 3
  shortest_samples: 16
  lead_samples: 3
  overlap_samples: 9
  gap_samples: 3
  mean_samples: 320
  single_samples: 46
  typical_samples: 31.5
  recovery_samples: 43
  ceiling: 58980
  channels: 16384
  codes_per_channel: 0.4
  method: classical

views:
  - {name: piled, min_duration: 47, duration_bins: 8, duration_shift: 5}

# What `generate` and `train` simulate.
readout:
  kind: rc
  codes_per_kev: 2
  fwhm_at_1_mev_kev: 1.35
  shortest_rise_samples: 10
  longest_rise_samples: 30
  decay_samples: 5000
  noise_codes: 2
  current_noise_codes: 0.009

network: {channels: [4, 8, 8], head_channels: [8, 8]}
training: {frames: 400, float_steps: 1000, quantized_steps: 50, lowest_rate: 0.0003, highest_rate: 0.03}
