_target_: faultdx.data.splits.by_condition
# With neither named, each condition is held out in turn. With one, the other is the rest.
train: null
test: null
