# @package _global_
# The Q-network of dqn_cwt (Chen et al., 2021) on the same scalograms, trained supervised.
defaults:
  - /augment: none
  - /preprocessing: cwt
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.ConvNet
  filters: [32, 32, 64] # one a block
  kernels: 5 # one for all blocks, or a list
  strides: 1 # likewise
  padding: same # likewise: same or valid
  batch_norm: false
  pooling: average # max or average
  pool: 2 # each block shrinks every side by this
  depth: null # blocks used; null: all
  extra_filters: null # of a last convolution that is not pooled
  hidden: [1024] # dense layers before the output
  dropout: 0.0 # before each dense layer

preprocessing:
  cwt:
    wavelet: cmor4.0-1.0 # a longer Morlet than the step's own, so that the rows overlap less

normalize:
  features: each

window:
  per_class: 700

learner:
  epochs: 4
  batch_size: 32

solver:
  lr: 0.001

space:
  model:
    dropout: {low: 0.0, high: 0.5}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}
