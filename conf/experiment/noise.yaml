# @package _global_
# Train once, then test in three kinds of noise at five levels. augment=noise trains in noise too.
test:
  snr_db: [-8, -4, 0, 4, 8]
  noise: [white, pink, impulsive]

# So that a comparison's rows keep these when they name an experiment of their own.
grid: test.snr_db=${test.snr_db} test.noise=${test.noise}
