name: backbone
functions:
  features: {model: ../backbone.onnx}
