# @package _global_
# For `faultdx compare`: does DQN beat cross-entropy when samples are few? One network, input,
# solver and rate, and 240 updates of up to 32 windows each.
grid: >-
  data=cwru,phm09 train.shots=2,5,20 solver=adam solver.lr=0.001
  learner.batch_size=32 learner.steps=7680 learner.envs=32 learner.epochs=15

rows:
  dqn: model=cnn_cwt learner=dqn
  cross_entropy: model=cnn_cwt
  # DQN keeps its most accurate state, and the row above that of least validation loss, which with
  # a few validation windows can be a very early one. This row keeps the last.
  cross_entropy_last: model=cnn_cwt learner.keep=last
