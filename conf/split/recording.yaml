_target_: faultdx.data.splits.by_recording
folds: 5 # fewer where a class has fewer recordings
validation: groups # groups: whole recordings, given three folds or more; time: cut from training
