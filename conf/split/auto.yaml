_target_: faultdx.data.splits.strictest
