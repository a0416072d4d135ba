# The window as it is.
raw:
  _target_: faultdx.preprocessing.Raw
