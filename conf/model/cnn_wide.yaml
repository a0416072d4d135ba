# @package _global_
# Baseline of Wang, Li and Jiao: a CNN with 256 filters in its first layer.
defaults:
  - /augment: none
  - /preprocessing: fold
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.ConvNet
  filters: [256, 32] # one a block
  kernels: [5, 3] # one for all blocks, or a list
  strides: 1 # likewise
  padding: valid # likewise: same or valid
  batch_norm: false
  pooling: max # max or average
  pool: 2 # each block shrinks every side by this
  depth: null # blocks used; null: all
  extra_filters: null # of a last convolution that is not pooled
  hidden: [512] # dense layers before the output
  dropout: 0.0 # before each dense layer

window:
  length: 784 # 28×28
  per_class: 700

normalize:
  window: center # the paper feeds samples at their recorded amplitude

learner:
  epochs: 20

solver:
  lr: 0.001

space:
  model:
    dropout: {low: 0.0, high: 0.5}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}
