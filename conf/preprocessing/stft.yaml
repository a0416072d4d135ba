# A spectrogram: the short-time Fourier transform.
stft:
  _target_: faultdx.preprocessing.STFT
  size: [34, 34]  # rows of frequency, and columns of time
  frame: null  # samples in a Hann frame, up to 2,048; null: two a row, so that a row is one bin
  log: true  # log magnitudes
