# @package _global_
# Your own recordings, labelled by a folder a class, by their names or by a manifest.csv.
defaults:
  - /split: auto
  - _self_

data:
  _target_: faultdx.data.datasets.files.load_files
  root: null # the folder, or a manifest
  pattern: null # fields in the file names, such as '{label}_{rpm}.mat'; * skips a part
  classes: null # a list of those to keep; by default all
  channels: null # a name, part of one, a column number, a [list] or all; by default the only one
  sample_rate: null # in Hz, for files that don't give it
  rpm: null # the shaft speed, for files whose name or manifest row doesn't give it
