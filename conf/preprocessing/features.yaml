# Statistics of the waveform, its spectrum and its envelope. Best with normalize.features=each, and
# with normalize.window=center where amplitude tells the classes apart.
features:
  _target_: faultdx.preprocessing.Features
  kind: full  # full: 63 a channel; seven: those of the WOA paper
