# Random search: the baseline that every other method should beat.
_target_: faultdx.search.optimizers.random
