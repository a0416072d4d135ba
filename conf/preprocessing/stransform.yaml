# Stockwell's S-transform: a spectrogram whose frame shortens as the frequency rises.
stransform:
  _target_: faultdx.preprocessing.STransform
  size: [34, 34]  # rows of frequency, and columns of time
  log: true  # log magnitudes
