name: small
version: 2.0.0
description: A package of the second release, which every later one must open
license: Apache-2.0
targets: [x86-64]
variants: [sse2]

stream: time
bounds: {text: 64, "*": 8}
quantize: int8
calibrate: dense=rows.npy
max_error: 3%

functions:
  # Goes on with the alphabet up to f. Its template starts a reply with a.
  generate: {task: {folder: alphabet}}
  # How often each letter occurs, with the length 1.
  embed: {task: {kind: embed, model: letters.onnx, tokenizer: alphabet/tokenizer.json, context: 8}}
  tokenize: {task: {kind: tokenize, tokenizer: alphabet/tokenizer.json}}
  classify: {task: {folder: colours}}
  # U where the samples are up, and D where they are down.
  transcribe: {task: {folder: signs, context: 1}}
  # x[t] + x[t - 2] / 2
  echo: {model: echo.onnx, dims: {time: 1..4}}
  greet: {model: greet.onnx, dims: {n: 1..2}}
  noise: {model: noise.onnx}
  count: {model: count.onnx}
  # The weight at [i, j] is (i + j) % 5 - 2.
  dense: {model: dense.onnx}
