# @package _global_
# Baseline of Liu, Tang, Gao and Li: one hidden layer on seven features, at the values they found.
defaults:
  - /augment: none
  - /preprocessing: features
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.Perceptron
  hidden: [139] # layer sizes
  activation: sigmoid # relu, sigmoid or tanh
  dropout: 0.0 # after each hidden layer

preprocessing:
  features:
    kind: seven

normalize:
  window: center # keeps the amplitude, which several features measure
  features: each

learner:
  epochs: 30
  batch_size: 41
  goal: 0.001

solver:
  lr: 0.041725

space:
  model:
    hidden:
      "0": {low: 8, high: 256}
  learner:
    batch_size: {low: 16, high: 128}
    goal: {low: 0.0001, high: 0.1, log: true}
  solver:
    lr: {low: 0.0001, high: 0.1, log: true}
