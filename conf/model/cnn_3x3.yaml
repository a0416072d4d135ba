# @package _global_
# Baseline of Lü and Zhang: two 3×3 convolutions on the denoised signal, folded to 32×32.
defaults:
  - /augment: none
  - /preprocessing: [denoise, fold]
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.ConvNet
  filters: [16, 32] # one a block
  kernels: 3 # one for all blocks, or a list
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
  per_class: 1000

space:
  model:
    dropout: {low: 0.0, high: 0.5}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}
