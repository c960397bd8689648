"""Writes vibration.onnx beside this file: a model with state, for the firmware's second package.

It takes 32 samples of a three-axis accelerometer, keeps a running mean of each axis's energy, and says how
many times that mean the new energy is.
"""

from pathlib import Path

import onnx
import onnx.parser

GRAPH = """
<ir_version: 10, opset_import: ["" : 17]>
vibration (float[32,3] samples, float[3] usual) => (float[3] surprise, float[3] next_usual)
    <float rate = {0.125}, float floor = {0.01}> {
  squares = Mul(samples, samples)
  energy = ReduceMean<axes = [0], keepdims = 0>(squares)
  change = Sub(energy, usual)
  step = Mul(change, rate)
  next_usual = Add(usual, step)
  scale = Add(next_usual, floor)
  surprise = Div(energy, scale)
}
"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(GRAPH), Path(__file__).with_name("vibration.onnx"))
