# A wavelet scalogram.
cwt:
  _target_: faultdx.preprocessing.CWT
  size: [34, 34]  # scales, and columns of time
  wavelet: cmor1.5-1.0  # the complex Morlet, or any continuous wavelet of PyWavelets
  low_hz: null  # the first row; null: eight periods a window, or 1/256 of the sample rate if higher
  high_hz: null  # the last row; null: 0.45 of the sample rate
  log: true  # log magnitudes
