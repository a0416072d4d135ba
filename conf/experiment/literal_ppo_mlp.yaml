# @package _global_
# ppo_mlp as its paper has it. What the paper leaves open is marked "chosen".
defaults:
  - override /model: ppo_mlp
  - override /preprocessing: denoise
  - _self_

normalize:
  window: dataset # chosen: the level is kept, as the paper names no normalisation
  features: global

learner:
  gamma: 0.99
  gae_lambda: 0.95
  clip: 0.2
  epochs: 3
  batch_size: 16
  dropout: true
  entropy: 0.0
  schedule: constant
  # 1,000 iterations, each of 64 steps (chosen)
  steps: 64000
  envs: 8
  rollout: 8

solver:
  lr: 0.0003
