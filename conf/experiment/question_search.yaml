# @package _global_
# For `faultdx compare`: does WOA beat TPE or random search at equal cost? One space, the same
# number of trials, and no pruning. The first row is not tuned.
grid: >-
  data=phm09 window.per_class=100 window.max_per_class=100 learner.epochs=3
  trials=24 objective=loss pruning.enabled=false

rows:
  untuned: model=woa_cnn trials=0
  woa: model=woa_cnn optimizer=woa
  tpe: model=woa_cnn optimizer=tpe
  random: model=woa_cnn optimizer=random

quick_settings:
  own: trials=2
