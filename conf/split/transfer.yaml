_target_: faultdx.data.splits.by_transfer
