# The network and score of "Application of deep learning to the evaluation of goodness in the
# waveform processing of transition-edge sensor calorimeters", trained on generated records.
instrument: tes
weights: tes-paper
model:
  kind: dense
  width: 64
  latent: 2
  output: sigmoid
score:
  kind: paper
