# @package _global_
# Baseline of Wang, Li and Jiao: three dense layers on raw samples.
defaults:
  - /augment: none
  - /preprocessing: raw
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.Perceptron
  hidden: [1024, 512] # layer sizes
  activation: relu # relu, sigmoid or tanh
  dropout: 0.0 # after each hidden layer

window:
  length: 784 # 28×28
  per_class: 700

normalize:
  window: center # the paper feeds samples at their recorded amplitude

learner:
  epochs: 20

solver:
  lr: 0.001

space:
  model:
    dropout: {low: 0.0, high: 0.5}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}
