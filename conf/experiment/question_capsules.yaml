# @package _global_
# For `faultdx compare`: do capsules resist noise? One GRU with and without them, trained alike on
# clean spectra, which both learn in a few epochs. The last row has no capsules but trains in noise.
grid: >-
  data=cwru test.snr_db=-4,0,4,8 preprocessing=fft window.length=1536 window.per_class=400
  normalize.window=standard normalize.features=each learner.epochs=3 solver.lr=0.006

rows:
  gru_caps: model=gru_caps
  gru: model=gru
  gru_in_noise: model=gru augment=noise
