_target_: faultdx.data.splits.by_time
shares: [0.6, 0.2, 0.2] # train, validation, test
