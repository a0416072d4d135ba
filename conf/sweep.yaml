defaults:
  - _self_
  - optimizer: tpe
  - launcher: local
  - config
  - tuning

trials: 60 # in all: the same command and output= carries on, and a larger number extends it
workers: null # trials at once; null for one a core or GPU, up to a sixth of the trials
storage: null # a database URL, such as postgresql://user@host/db; null keeps trials in output=
