# @package _global_
# Baseline of Chen et al. (2021): cnn_cwt's network on the signal folded to 34×34.
defaults:
  - cnn_cwt
  - override /preprocessing: fold
  - _self_

window:
  length: 1156 # 34×34
