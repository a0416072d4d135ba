# @package _global_
# A CNN on waveform images, for Bayesian optimisation to tune (Chang and Shen).
# The values that they found are in experiment=literal_bo_cnn.
defaults:
  - /augment: crop
  - /preprocessing: waveform_image
  - /learner: supervised
  - /solver: sgd
  - _self_

model:
  _target_: faultdx.nets.ConvNet
  filters: [8, 16, 32] # one a block
  kernels: 3 # one for all blocks, or a list
  strides: 1 # likewise
  padding: same # likewise: same or valid
  batch_norm: true
  pooling: max # max or average
  pool: 2 # each block shrinks every side by this
  depth: 3 # blocks used; null: all
  extra_filters: 32 # of a last convolution that is not pooled
  hidden: [] # dense layers before the output
  dropout: 0.0 # before each dense layer

preprocessing:
  waveform_image:
    size: [32, 128]

window:
  length: 4000

normalize:
  window: center # keeps the amplitude, which the images show on one shared axis

learner:
  epochs: 10
  batch_size: 32

solver:
  lr: 0.02
  momentum: 0.9
  weight_decay: 0.001488

space:
  model:
    depth: {low: 1, high: 3}
  solver:
    lr: {low: 0.01, high: 1.0, log: true}
    momentum: {low: 0.8, high: 0.99}
    weight_decay: {low: 1.0e-10, high: 0.01, log: true}
