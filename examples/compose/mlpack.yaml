name: reader
version: 1.0.0
description: Reads a handwritten digit, or says whether it is odd
license: Apache-2.0

functions:
  standardise:
    c: {sources: [standardise.c]}
    signature: "(pixels: u8[1,64]) -> (image: f32[1,64])"
    internal: true
  backbone: {model: backbone.onnx, internal: true}
  digit_head: {model: digit_head.onnx, internal: true}
  parity_head: {model: parity_head.onnx, internal: true}

  digit:
    pipeline: [{call: standardise}, {call: backbone}, {call: digit_head}]
  parity:
    pipeline: [{call: standardise}, {call: backbone}, {call: parity_head}]
