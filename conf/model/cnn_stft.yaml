# @package _global_
# Baseline of Chen et al. (2021): cnn_cwt's network on spectrograms.
defaults:
  - cnn_cwt
  - override /preprocessing: stft
  - _self_
