# @package _global_
# XJTU-SY's bearings, at the start and end of their lives. Download them by hand.
defaults:
  - /split: time
  - _self_

data:
  _target_: faultdx.data.datasets.xjtu_sy.load_xjtu_sy
  root: null # its folder; by default xjtu_sy in FAULTDX_DATA
  classes: [healthy, outer, inner_outer, cage] # other conditions also have inner and all_parts
  channels: [1] # 1 is horizontal, 2 vertical
  conditions: [35Hz12kN] # any of 35Hz12kN, 37.5Hz11kN, 40Hz10kN
