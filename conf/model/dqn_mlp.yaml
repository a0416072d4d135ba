# @package _global_
# The PPO paper's DQN baseline: one hidden layer and 20,000 steps, on ppo_mlp's inputs.
defaults:
  - /augment: none
  - /preprocessing: fft
  - /learner: dqn
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.Perceptron
  hidden: [128]

normalize:
  features: each

learner:
  steps: 20000
  memory: 20000

solver:
  lr: 0.001

space:
  solver:
    lr: {low: 1.0e-4, high: 1.0e-2, log: true}
  learner:
    gamma: {low: 0.0, high: 0.5}
    final_epsilon: {low: 0.02, high: 0.5}
