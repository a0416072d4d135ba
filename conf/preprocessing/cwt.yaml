# A wavelet scalogram.
cwt:
  _target_: faultdx.preprocessing.CWT
  size: [34, 34]  # scales, and columns of time
  wavelet: cmor1.5-1.0  # the complex Morlet, or any continuous wavelet of PyWavelets
  low_hz: null  # the first row's frequency; null: eight periods a window
  high_hz: null  # the last row's; null: 0.45 of the sample rate
  log: true  # log magnitudes
