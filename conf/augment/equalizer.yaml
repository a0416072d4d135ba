# Filter training windows by a random smooth curve, as another sensor or mounting would.
equalizer:
  _target_: faultdx.preprocessing.augment.Equalizer
  spread_db: 5 # the standard deviation of the gain at each knot
  knots: 8 # spaced evenly from 0 Hz to half the sample rate
