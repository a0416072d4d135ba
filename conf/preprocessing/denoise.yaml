# Wavelet denoising by soft thresholding. It gives a waveform, so any step can follow.
denoise:
  _target_: faultdx.preprocessing.Denoise
  wavelet: db4  # any discrete wavelet of PyWavelets
  level: 3  # octaves that are thresholded, from the top down
  strength: 1.0  # times the universal threshold; lower it to keep more of the high frequencies
