# The papers' shuffle of windows. It leaks, and its scores say so.
_target_: faultdx.data.splits.shuffled
shares: [0.6, 0.2, 0.2] # train, validation, test
overlap: 0.5 # share of a window that the next one repeats; 0 for none
per_class: null # keep only this many windows a class, drawn at random
