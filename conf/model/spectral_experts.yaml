# @package _global_
# The default: experts for quiet and for noisy signals, with a gate. See docs/default-model.md.
defaults:
  - /augment: [crop, equalizer]
  - /preprocessing: raw
  - /learner: supervised
  - /solver: adam
  - _self_

model:
  _target_: faultdx.nets.SpectralExperts
  width: 64 # of the hidden layers
  snr_db: [-7, 25] # of the noise that two of the experts are trained in
  band_dropout: 0.2 # the share of the spectrum hidden from the quiet expert in training
  label_smoothing: 0.05

window:
  length: null
  seconds: 0.25
  per_class: 200

learner:
  epochs: 14
  batch_size: 48

solver:
  lr: 0.008
  weight_decay: 0.05

space:
  model:
    width: {choices: [32, 64, 96]}
    band_dropout: {low: 0.0, high: 0.5}
    label_smoothing: {low: 0.0, high: 0.2}
  solver:
    lr: {low: 0.001, high: 0.03, log: true}
    weight_decay: {low: 0.001, high: 0.3, log: true}
