# Particle swarm optimisation.
_target_: faultdx.search.optimizers.pso
population: null  # particles; null for 10, or a third of a sweep of under 30 trials
inertia: 0.5  # w, the share of its velocity that a particle keeps
cognitive: 1.5  # c1, the pull to a particle's own best
social: 1.5  # c2, the pull to the swarm's best
max_speed: 0.5  # the longest move, as a share of a parameter's range
