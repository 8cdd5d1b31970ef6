# The TES tagger with its trigger, for one continuous channel on a Red Pitaya STEMlab 125-14.
# Train it on records from that board: `pulsegate train tes-redpitaya --data FILE --out FOLDER`.
instrument: tes
weights: tes
array:
  channels: 1
target:
  part: xc7z010clg400-1
  clock_mhz: 125
