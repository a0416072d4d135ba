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
  gamma: 0.5 # chosen
  steps: 24000 # chosen
  final_epsilon: 0.3 # chosen

solver:
  lr: 0.06
  momentum: 0.0
