# Add Gaussian noise to training windows.
noise:
  _target_: faultdx.preprocessing.augment.Noise
  snr_db: [-6, 12] # each window's SNR is drawn evenly from this range
  share: 0.75 # of the windows; the rest stay clean
  colored: 0.5 # the share of the noise that has a random spectrum; the rest is white
