
// The package as a whole: its functions, and its sizes.

function header({ manifest, file_bytes }) {
  const facts = [
    bytes(file_bytes),
    counted(manifest.functions.length, "function"),
    counted(manifest.targets.length, "target"),
    counted(manifest.tests.length, "test vector"),
    manifest.license && `licence ${manifest.license}`,
    `built by mlpack ${manifest.tool.version}`,
  ];
  const members = manifest.members.map((member) => [member.name, member.version].join(" ").trim());
  return [
    html("h1", {}, manifest.name, manifest.version != null && faint(manifest.version)),
    manifest.description != null && html("p", {}, manifest.description),
    html("p", { class: "faint" }, between(facts.filter(Boolean), " · ")),
    members.length > 0 && html("p", { class: "faint" }, "linked from ", members.map(chip)),
  ];
}

function functionCard({ manifest, type_names, preprocessing }, index) {
  const typeText = (port) => `${type_names[port.dtype]}[${port.shape.join(",")}]`;
  const portsText = (ports) => ports.map((port) => `${port.name}: ${typeText(port)}`).join(", ");
  const function_ = manifest.functions[index];
  const row = (role, name, ...rest) => html("tr", {}, html("th", {}, role), html("td", {}, name), html("td", {}, rest));
  const remark = (...text) => html("div", {}, faint(text));
  const portRow = (role, port, text) => row(role, code(port.name), code(typeText(port)), text ? remark(text) : null,
    port.quantization != null &&
      remark(`scale ${Number(port.quantization.scale.toPrecision(7))}, zero point ${port.quantization.zero_point}`),
    port.labels.length > 0 && remark("labels ", someOf(port.labels, 6, chip)));
  const range = (dim) => code(`${dim.min}..${dim.max}`);
  const imports = [...new Set(function_.imports)].map((position) => manifest.imports[position]);
  const internals = manifest.internals.filter((internal) => internal.used_by.includes(function_.name));
  return html("article", { class: "card" },
    html("h3", {}, code(function_.name), faint(code(function_.symbol), " · workspace ", bytes(function_.workspace_bytes))),
    html("table", { class: "ports" },
      function_.inputs.map((port, i) => portRow("input", port, preprocessing[index][i])),
      function_.outputs.map((port) => portRow("output", port)),
      function_.states.map((state) => portRow("state", state.input, `from ${state.output.name}`)),
      function_.free_dims.map((dim) => row("dimension", code(dim.name), range(dim))),
      function_.data_dims.map((dim) => row("dimension", code(dim.name), range(dim), remark("set by the data"))),
      internals.map((internal) => row("calls", code(internal.name), faint("internal"))),
      imports.map((one) => row("imports", code(`${one.package}.${one.function.name}`),
        code(`(${portsText(one.function.inputs)}) -> (${portsText(one.function.outputs)})`)))));
}

function sizeBar(title, parts, remark) {
  const total = sum(parts.map((part) => part.amount));
  return html("div", { class: "size" }, html("b", {}, title, " ", bytes(total)), " ", faint(remark), stack(parts, bytes));
}

function flashParts(target, view) {
  const variants = Object.entries(view.variant_bytes);
  const kernels = variants.map(([name, amount], i) => ({ name: `${name} kernels`, amount, colour: `c${1 + (i % 6)}` }));
  const other = target.code_bytes - sum(kernels.map((part) => part.amount));
  return [{ name: "weights", amount: target.weights.size, colour: "c0" }, ...kernels,
    { name: variants.length > 0 ? "other code and tables" : "code and tables", amount: other, colour: "rest" }];
}

// All functions share one workspace, so the one that needs most decides.
function memoryParts(target, view) {
  const workspace = most(target.functions.map((needs) => needs.workspace_bytes));
  const index = target.functions.findIndex((needs) => needs.workspace_bytes === workspace);
  let left = workspace;
  const part = (name, wanted, colour) => {
    const amount = Math.min(wanted, left);
    left -= amount;
    return { name, amount, colour };
  };
  return [
    part("arena", view.functions[index]?.plan.arena_bytes ?? 0, "c0"),
    part("scratch", target.functions[index]?.scratch_bytes ?? 0, "c1"),
    part("state", sum(target.functions.map((needs) => needs.state_bytes)), "c2"),
    part("other workspace", left, "rest"),
    { name: "stack", amount: most(target.functions.map((needs) => needs.stack_bytes)), colour: "c3" },
  ];
}

function targetCard(target, view) {
  const variants = target.variants.map((variant) => variant.name).join(", ");
  return html("article", { class: "card" },
    html("h3", {}, target.name, faint(`${target.triple} · ${variants}`)),
    html("div", { class: "pair" },
      sizeBar("Code and weights", flashParts(target, view), "in the program, or in flash"),
      sizeBar("RAM", memoryParts(target, view), "for one thread, without inputs and outputs")));
}

function fileCard({ manifest, file_bytes }) {
  const NAMES = new Map([["library", "static libraries"], ["object", "objects"], ["loadable", "code for the loader"],
    ["source", "sources"], ["header", "headers"], ["tensor", "test vectors"]]);
  const parts = largestParts(manifest.files.filter((file) => NAMES.has(file.kind)),
    (file) => NAMES.get(file.kind), (file) => file.size);
  const other = file_bytes - sum(parts.map((part) => part.amount));
  parts.push({ name: "everything else", amount: other, colour: "rest" });
  return html("article", { class: "card" }, sizeBar("The package file", parts, counted(manifest.files.length, "file")));
}
