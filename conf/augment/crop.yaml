# Start each training window at a random sample of its span.
crop:
  _target_: faultdx.preprocessing.augment.Crop
