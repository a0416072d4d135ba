_target_: faultdx.learners.classical.Classical
