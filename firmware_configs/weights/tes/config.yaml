instrument: tes
target:
  part: xc7z020clg400-1
  clock_mhz: 100.0
  sample_rate_hz: null
adc:
  polarity: null
  low_code: null
  high_code: null
  flat_span_codes: null
model:
  kind: vae
  presamples: null
  width: 32
  latent: 8
  output: linear
  weight_bits: 18
  activation_bits: 18
score:
  kind: residual
  keep_fraction: 0.99
  threshold: null
array:
  channels: null
trigger:
  edge_sigmas: 5.5
  level_code: null
  auto_samples: null
  coincidence_samples: null
training:
  steps: 3000
  quantized_steps: 200
  records: 4000
generator:
  record_samples: 1024
  sample_period_s: 7.2e-06
  source: fluorescence
  rise_share: 0.0078125
  decay_share: 0.08333333333333333
  saturation_ev: 24000.0
  position_spread: 0.03
  bath_drift: 0.002
  noise_codes: 6.0
  fault_fraction: 0.1
  channel_spread: 0.0
  pulses_per_record: 0.1
tolerance:
  score: 0.05
  verdict_agreement: 0.99
