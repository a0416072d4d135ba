# @package _global_
# Southeast University's gearbox. Downloaded on first use, 80 MB a file.
defaults:
  - /split: time
  - _self_

data:
  _target_: faultdx.data.datasets.seu_gearbox.load_seu_gearbox
  root: null # its folder; by default seu in FAULTDX_DATA
  classes: gear # gear (5 classes), bearing (5), combined (9), or a list such as [healthy,chipped]
  channels: [2] # 2-4: planetary gearbox x, y, z; 6-8: parallel gearbox; 1 and 5: motor
  conditions: [30Hz-2V] # 20Hz-0V, 30Hz-2V or both
