# @package _global_
# A small CNN for the whale optimisation algorithm to tune (Liu, Tang, Gao and Li), at the values
# that they found. It reads a folded log spectrum; experiment=literal_woa_cnn reads raw samples.
defaults:
  - /augment: none
  - /preprocessing: [fft, fold]
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.ConvNet
  filters: [16, 30] # one a block
  kernels: [3, 3] # one for all blocks, or a list
  strides: 1 # likewise
  padding: same # likewise: same or valid
  batch_norm: false
  pooling: max # max or average
  pool: 2 # each block shrinks every side by this
  depth: null # blocks used; null: all
  extra_filters: null # of a last convolution that is not pooled
  hidden: [] # dense layers before the output
  dropout: 0.0 # before each dense layer

window:
  length: 2048

learner:
  epochs: 6
  batch_size: 50

solver:
  lr: 0.00093697

space:
  model:
    filters:
      "0": {low: 4, high: 32}
      "1": {low: 4, high: 32}
    kernels:
      "0": {low: 2, high: 9}
      "1": {low: 2, high: 9}
  learner:
    batch_size: {low: 16, high: 128}
  solver:
    lr: {low: 0.00001, high: 0.01, log: true}
