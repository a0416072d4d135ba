# @package _global_
# Simulated bearing and gear faults. Needs no download.
defaults:
  - /split: time
  - _self_

data:
  _target_: faultdx.data.datasets.synthetic.load_synthetic
  classes: bearing # bearing (4 classes), gear (5), combined (9), or a list such as [healthy,cage]
  channels: 1 # how many sensors
  units: 3 # machines of each class
  speeds: [1500, 1800, 2100] # rpm; each is a condition, such as 1500rpm
  seconds: 4 # of each recording
  snr_db: -7 # the fault's power over all else
  sample_rate: 12000 # Hz
  seed: 0 # draws the machines; the run's seed leaves them alone
