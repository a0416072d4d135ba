# Bayesian optimisation: a Gaussian process and expected improvement.
_target_: faultdx.search.optimizers.gp
startup: null  # random trials first; null for 10, or a third of a sweep of under 30 trials
