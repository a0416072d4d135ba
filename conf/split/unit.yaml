_target_: faultdx.data.splits.by_unit
folds: 5 # fewer where a class has fewer units
validation: groups # groups: whole units, given three folds or more; time: cut from training
