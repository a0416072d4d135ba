# A genetic algorithm: tournaments, blend crossover, mutation, and survival of the best.
_target_: faultdx.search.optimizers.ga
population: null  # null for 10, or a third of a sweep of under 30 trials
crossover: 0.9  # the chance that a child has two parents
mutation: null  # the chance that a parameter is drawn afresh; null for one a child, on average
