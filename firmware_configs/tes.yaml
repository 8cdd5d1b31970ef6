# The TES pulse tagger at one sample a clock. The weights were trained on generated records:
# for a real detector, run `pulsegate train tes --data FILE --out FOLDER`.
instrument: tes
weights: tes
target:
  clock_mhz: 125
