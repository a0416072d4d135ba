# @package _global_
# Deep Q-learning on wavelet scalograms (Chen et al., 2021). The paper's own settings are in
# experiment=literal_dqn_cwt.
defaults:
  - /augment: none
  - /preprocessing: cwt
  - /learner: dqn
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.ConvNet
  filters: [32, 32, 64]
  kernels: 5
  pooling: average
  hidden: [1024]

# The network and its inputs are cnn_cwt's, which a test checks.
preprocessing:
  cwt:
    wavelet: cmor4.0-1.0

normalize:
  features: each

window:
  per_class: 700

solver:
  lr: 0.001

space:
  solver:
    lr: {low: 1.0e-4, high: 1.0e-2, log: true}
  learner:
    gamma: {low: 0.0, high: 0.5}
    final_epsilon: {low: 0.02, high: 0.5}
    transition: {choices: [uniform, action]}
