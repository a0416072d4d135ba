# @package _global_
# A GRU feeding a capsule network (Wang, Li and Jiao). It reads a log spectrum;
# experiment=literal_gru_caps reads raw samples.
defaults:
  - /augment: none
  - /preprocessing: fft
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.GruCapsules
  hidden: 128 # the GRU's state
  types: 32 # primary capsules at each place
  iterations: 2 # of routing
  reconstruction: 0.0005 # the weight of the decoder's error in the loss

window:
  length: 1536 # its spectrum is read as the paper's 28 steps of 28

normalize:
  features: each

learner:
  epochs: 3

solver:
  lr: 0.006

space:
  model:
    types: {choices: [8, 16, 32]}
    iterations: {low: 1, high: 3}
  solver:
    lr: {low: 0.0001, high: 0.01, log: true}
