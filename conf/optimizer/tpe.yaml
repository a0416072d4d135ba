# The tree-structured Parzen estimator.
_target_: faultdx.search.optimizers.tpe
startup: null  # random trials first; null for 10, or a third of a sweep of under 30 trials
