# Play training windows slightly faster or slower, as a change of load would.
speed:
  _target_: faultdx.preprocessing.augment.Speed
  most: 0.04 # the largest change, as a share of the speed
  share: 0.5 # of the windows
