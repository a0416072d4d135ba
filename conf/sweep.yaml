defaults:
  - _self_
  - optimizer: tpe
  - launcher: local
  - config

trials: 60 # in all: the same command and output= carries on, and a larger number extends it
workers: null # trials at once; null for one a core or GPU, up to a sixth of the trials
storage: null # a database URL, such as postgresql://user@host/db; null keeps trials in output=
objective: error # on validation data: error (plus loss / 1000, which breaks ties) or loss

pruning:
  enabled: true # stop a trial that is behind all the leaders at the same point of training
  leaders: 3 # how many of the best finished trials those are
  margin: 0.2 # how far behind it must be: 0.2 is an objective 20% higher
  after: 0.1 # the share of its training that every trial gets
