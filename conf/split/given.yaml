_target_: faultdx.data.splits.as_given
