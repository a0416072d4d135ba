# @package _global_
# Baseline of Lü and Zhang: an RBF support vector machine on four principal components.
defaults:
  - /augment: none
  - /preprocessing: [denoise, fft]
  - /learner: classical
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.PcaSvm
  components: 4 # principal components kept
  gamma: 0.01 # the kernel is exp(-gamma × distance²)
  penalty: 1.0 # C, the cost of a window on the wrong side

space:
  model:
    components: {low: 2, high: 64, log: true}
    gamma: {low: 0.0001, high: 1.0, log: true}
    penalty: {low: 0.1, high: 100.0, log: true}
