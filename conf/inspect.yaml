# For files. With data=..., the settings are those of `faultdx train`, and the last three here.
sample_rate: null # in Hz, for files that don't give it
channel: null # a name, part of one, a column number or a [list]; by default every signal
pattern: null # fields in the file names, such as '{label}_{rpm}.mat'; * skips a part
plot: false # draw waveforms and spectra
output: null # the folder for them, which also turns them on; a new one under FAULTDX_HOME unless set
overwrite: false
