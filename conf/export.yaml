output: null # the folder for model.onnx; by default the one that MODEL names
overwrite: false
