objective: error # of tuning, on validation data: error (plus loss / 1000, which breaks ties) or loss
pruning:
  enabled: true # stop a trial once its start shows that it will end behind the leaders
  confidence: 0.9 # how sure that must be, judging by how the finished trials began and ended
  leaders: 3 # how many of the best finished trials those are
  after: 0.1 # the share of its training that every trial gets
