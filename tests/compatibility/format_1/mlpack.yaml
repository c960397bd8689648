name: tiny
version: 1.0.0
description: A package of format 1, which every later release must open
license: Apache-2.0
targets: [x86-64]
variants: [sse2]

imports:
  other.negate: {signature: "(x: f32[1,3]) -> (x_out: f32[1,3])"}

functions:
  twice:
    c: {sources: [twice.c], defines: {FACTOR: 2.0f}}
    signature: "(x: f32[batch,3]) -> (doubled: f32[batch,3])"
    internal: true
  dense: {model: dense.onnx, dims: {batch: 1..4}}
  predict:
    pipeline:
      - {call: twice}
      - {call: dense, inputs: {x: twice.doubled}}
  count: {model: counter.onnx, states: {after: before}}
  negated:
    pipeline:
      - {call: other.negate}
      - {call: dense, inputs: {x: negate.x_out}}
