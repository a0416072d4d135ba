# The whale optimisation algorithm.
_target_: faultdx.search.optimizers.woa
population: null  # whales; null for 10, or a third of a sweep of under 30 trials
spiral: 1.0  # b, the shape of the spiral round the best whale
