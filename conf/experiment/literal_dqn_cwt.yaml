# @package _global_
# dqn_cwt as its paper has it. What the paper leaves open is marked "chosen".
defaults:
  - override /model: dqn_cwt
  - override /solver: sgd
  - _self_

window:
  per_class: 105 # seven tenths of 150
  max_per_class: 105

learner:
  transition: action
  schedule: constant
  q_rate: 1.0
  # Chosen. With a larger discount or less exploration, the agent keeps to the classes it knows.
  gamma: 0.1
  final_epsilon: 0.5
  steps: 16000
  envs: 8
  batch_size: 16

solver:
  lr: 0.06
  momentum: 0.0
