# The amplitude spectrum.
fft:
  _target_: faultdx.preprocessing.Spectrum
  log: true  # log amplitudes, so that weak lines count too
  taper: hann  # hann or none
