# @package _global_
# A random forest on statistics of the waveform, its spectrum and its envelope.
defaults:
  - /augment: none
  - /preprocessing: features
  - /learner: classical
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.Forest
  trees: 200 # more are steadier, and slower
  max_depth: null # null: until each leaf holds one class
  min_leaf: 1 # the fewest windows in a leaf

normalize:
  window: center # keeps the amplitude, which several features measure
  features: each

space:
  model:
    max_depth: {low: 4, high: 32, log: true}
    min_leaf: {low: 1, high: 20, log: true}
