sample_rate: null # in Hz, for files that don't give it
channel: null # a name, part of one, a column number or a [list]; by default the model's own
rpm: null # the shaft speed, for a model that uses it
pattern: null # fields in the file names, such as '{unit}_{rpm}.csv'
device: auto # auto, cpu, cuda or cuda:1
