# The window drawn as a line plot.
waveform_image:
  _target_: faultdx.preprocessing.WaveformImage
  size: [64, 64]  # pixels high and wide
  axis: shared  # shared: one amplitude axis, fitted on training data; window: each fills its image
