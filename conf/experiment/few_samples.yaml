# @package _global_
# For `faultdx compare`: accuracy against the number of separate training windows a class.
grid: train.shots=1,2,5,10,20
