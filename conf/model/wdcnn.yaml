# @package _global_
# A deep CNN with a wide first kernel (Zhang, Peng, Li, Chen and Zhang, 2017).
defaults:
  - /augment: none
  - /preprocessing: raw
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.ConvNet
  filters: [16, 32, 64, 64, 64] # one a block
  kernels: [64, 3, 3, 3, 3] # one for all blocks, or a list
  strides: [16, 1, 1, 1, 1] # likewise
  padding: [same, same, same, same, valid] # likewise: same or valid
  batch_norm: true
  pooling: max # max or average
  pool: 2 # each block shrinks every side by this
  depth: null # blocks used; null: all
  extra_filters: null # of a last convolution that is not pooled
  hidden: [100] # dense layers before the output
  dropout: 0.0 # before each dense layer

window:
  length: 2048
  per_class: 700

space:
  model:
    dropout: {low: 0.0, high: 0.5}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}
