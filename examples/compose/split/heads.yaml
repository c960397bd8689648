name: heads
imports:
  camera.standardise: {signature: "(pixels: u8[1,64]) -> (image: f32[1,64])"}
  backbone.features: {signature: "(image: f32[1,64]) -> (features: f32[1,32])"}

functions:
  digit_head: {model: ../digit_head.onnx, internal: true}
  parity_head: {model: ../parity_head.onnx, internal: true}

  digit:
    pipeline: [{call: camera.standardise}, {call: backbone.features}, {call: digit_head}]
  parity:
    pipeline: [{call: camera.standardise}, {call: backbone.features}, {call: parity_head}]
