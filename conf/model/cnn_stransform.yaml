# @package _global_
# Baseline of Chen et al. (2021): cnn_cwt's network on S-transforms.
defaults:
  - cnn_cwt
  - override /preprocessing: stransform
  - _self_
