
// What a calibrated build has lost: in each output, and in each layer beside the precision that it got.

const shareText = (share) => `${Number((100 * share).toPrecision(3))}%`;

function precisionOf({ weights, inputs }) {
  if (weights === inputs) return weights;
  return `${weights} weights on ${{ "int8-blocks": "int8 in blocks", float32: "floats" }[inputs] ?? inputs}`;
}

function calibrationCard(calibration) {
  const { layers, outputs } = calibration;
  const kinds = largestParts(layers, precisionOf, () => 1);
  const colourOf = (layer) => kinds.find((kind) => kind.name === precisionOf(layer))?.colour ?? "rest";
  const largest = most(layers.map((layer) => layer.error));
  const figure = (value, meaning) => html("div", {}, html("b", {}, shareText(value)), faint(meaning));
  const row = (layer) => html("tr", {},
    html("td", {}, code(layer.name)),
    html("td", {}, precisionOf(layer), layer.widened && faint(" · widened")),
    html("td", { class: "number" }, shareText(layer.error)),
    html("td", { class: "bar" },
      html("i", { style: `width: ${percent(layer.error, largest)}; background: var(--${colourOf(layer)})` })));
  return html("div", { class: "card" },
    html("div", { class: "figures" },
      someOf(outputs, 6, (output) => [
        figure(output.error, `error in ${output.name}`),
        output.top1 != null && figure(output.top1, "top-1 agreement"),
      ]),
      calibration.max_error != null && figure(calibration.max_error, "allowed")),
    html("p", {}, faint(`Against the float model, on ${counted(calibration.held_out, "held-out sample")}. `,
      "A layer's error is what it alone adds to its result. The outputs feel some layers more than others.")),
    stack(kinds, (count) => counted(count, "layer")),
    html("div", { class: "layers" }, html("table", {},
      html("thead", {}, html("tr", {}, html("th", {}, "layer"), html("th", {}, "precision"),
        html("th", { class: "number" }, "error"), html("th", {}))),
      html("tbody", {}, layers.map(row)))));
}
