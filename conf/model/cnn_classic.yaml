# @package _global_
# Baseline of Chang and Shen: bo_cnn without batch norm, the extra convolution, momentum or L2.
defaults:
  - bo_cnn
  - _self_

model:
  batch_norm: false
  extra_filters: null

solver:
  lr: 0.1
  momentum: 0.0
  weight_decay: 0.0

space:
  solver:
    momentum: null
    weight_decay: null
