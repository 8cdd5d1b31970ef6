# One core for 240 interleaved continuous TES channels, on a Kria K26. Every channel has the weights
# of `tes`: for a real array, run `pulsegate train tes --data FOLDER --out DESIGNS`.
instrument: tes
weights: tes
array:
  channels: 240
target:
  part: xck26-sfvc784-2LV-c
  clock_mhz: 125
