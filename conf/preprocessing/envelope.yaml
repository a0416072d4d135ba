# The spectrum of a band's envelope, where bearing impacts show their repetition rate.
envelope:
  _target_: faultdx.preprocessing.EnvelopeSpectrum
  low_hz: null  # the band's lower edge; null: a quarter of the upper edge
  high_hz: null  # its upper edge; null: half the sample rate
  max_hz: null  # the highest envelope frequency kept; null: a quarter of the sample rate
  log: true  # log amplitudes
