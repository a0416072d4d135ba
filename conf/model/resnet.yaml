# @package _global_
# A 1-D ResNet-18 at a quarter of the usual width, on raw samples.
defaults:
  - /augment: none
  - /preprocessing: raw
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.ResNet
  filters: [16, 32, 64, 128] # one a stage
  blocks: 2 # residual blocks a stage

learner:
  epochs: 8

space:
  model:
    blocks: {low: 1, high: 3}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}
