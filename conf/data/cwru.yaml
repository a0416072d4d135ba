# @package _global_
# Case Western Reserve University's bearings. Downloaded on first use.
defaults:
  - /split: time
  - _self_

data:
  _target_: faultdx.data.datasets.cwru.load_cwru
  root: null # its folder; by default cwru in FAULTDX_DATA
  classes: 10 # 10 (kind and size), 4 (kind), or a list such as [healthy,inner,outer_007]
  channels: null # DE, FE, BA or a list; by default the sensor at the faulty end
  loads: [0, 1, 2, 3] # hp; each is a condition, such as 2hp
  fault_end: drive # drive or fan
  sample_rate: 12000 # which recordings of the faults: 12000 or 48000 (drive end only)
