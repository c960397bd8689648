// Calls a package's WebAssembly. FUNCTIONS and WASM, at the end, are all that differs between packages.
// SPDX-License-Identifier: 0BSD

// The ABI's, on 32 bits.
const VALUE_BYTES = 8, TENSOR_BYTES = 40, ALIGNMENT = 64, PAGE = 65536;

const quote = JSON.stringify;
const product = (shape) => shape.reduce((a, b) => a * b, 1);
const encode = (text) => new TextEncoder().encode(text);
const decode = (bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
const isList = (value) => Array.isArray(value) || ArrayBuffer.isView(value);

export class ModelError extends Error {
  name = "ModelError";
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// A value that the type cannot hold is refused, not wrapped.
function toTensor(port, given) {
  const refuse = (found) => {
    throw new ModelError(`input ${quote(port.name)} is ${port.type}, but is given ${found}`);
  };
  const Type = globalThis[port.array];
  if (port.text) return typeof given === "string" && !/\p{Cs}/u.test(given) ? { data: encode(given) } : refuse("no Unicode string");
  if (port.picture && given?.width) {
    const { data, width, height } = given;
    given = { data: data.length === 4 * width * height ? data.filter((_, i) => i % 4 < 3) : data, shape: [height, width, 3] };
  }
  if (typeof given === "string" && port.labels) given = port.labels.includes(given) ? port.labels.indexOf(given) : refuse(quote(given));
  given ??= port.fallback;
  let data = given?.data ?? given, shape = given?.shape;
  if (data === undefined || data === null) refuse("nothing");
  if (!isList(data)) data = [data];
  if (Array.isArray(data)) {
    if (!shape && isList(data[0])) {
      shape = [];
      for (let rows = data; isList(rows); rows = rows[0]) shape.push(rows.length);
      for (const size of shape.slice(1))
        data = data.flatMap((row) => (isList(row) && row.length === size ? [...row] : refuse("uneven rows")));
    }
    if (port.strings) return data.every((x) => typeof x === "string") ? { data, shape } : refuse("no strings");
    data = Type.from(data, (x) => {
      if (!["number", "bigint", "boolean"].includes(typeof x) || port.bits) refuse(`a list with ${x}`);
      if (port.array.startsWith("Float")) return Number(x);
      if (!Number.isInteger(Number(x)) || x < port.min || x >= port.end) refuse(x);
      return port.array.startsWith("Big") ? BigInt(x) : Number(x);
    });
  }
  const kind = data[Symbol.toStringTag].replace("Clamped", "");
  return kind === port.array && !port.strings ? { data, shape } : refuse(`a ${kind}, not a ${port.array}`);
}

// An input without a shape gets the one that its length and the other inputs leave.
function fillShapes(ports, tensors, ranges) {
  const known = new Map();
  const pending = new Set(ports.keys());
  const settle = (i) => {
    const port = ports[i], tensor = tensors[i];
    const sizes = port.shape.map((size) => known.get(size) ?? size);
    const open = sizes.filter((size) => typeof size === "string");
    if (!tensor.shape && open.length > 1) return false;
    const rest = product(sizes.filter((size) => typeof size !== "string"));
    const shape = (tensor.shape ??= sizes.map((size) => (size === open[0] ? tensor.data.length / rest : size)));
    const fits = (size, axis) => {
      const name = port.shape[axis], [min, max] = ranges[name] ?? [name, name];
      if (typeof name === "string" && !known.has(name)) known.set(name, size);
      return Number.isInteger(size) && size >= min && size <= max && size === (known.get(name) ?? name);
    };
    if (shape.length !== sizes.length || !shape.every(fits) || product(shape) !== tensor.data.length) {
      const where = port.shape.filter((name) => ranges[name]).map((name) => `, ${name}=${ranges[name].join("..")}`);
      const found = `${tensor.data.length} elements${tensor.shaped ? ` as [${shape}]` : ""}`;
      throw new ModelError(`input ${quote(port.name)} is ${port.type}${where.join("")}, but is given ${found}`);
    }
    return pending.delete(i);
  };
  for (const tensor of tensors) tensor.shaped = Boolean(tensor.shape);
  for (const i of pending) if (tensors[i].shaped) settle(i);
  while (pending.size) {
    if ([...pending].some(settle)) continue;
    const port = ports[[...pending][0]];
    throw new ModelError(`input ${quote(port.name)} is ${port.type}, so it needs a shape: give { data, shape }`);
  }
}

// Strings become spans within one more input.
function addBytes(ports, tensors) {
  const pieces = [];
  let size = 0;
  ports.forEach((port, i) => {
    if (!port.strings) return;
    tensors[i].data = BigInt64Array.from(tensors[i].data, (text) => {
      const bytes = encode(text), start = size;
      pieces.push([bytes, start]);
      size += bytes.length;
      return (BigInt(start) << 32n) | BigInt(bytes.length);
    });
  });
  const data = new Uint8Array(size);
  for (const piece of pieces) data.set(...piece);
  tensors.push({ data, shape: [size] });
}

class Instance {
  constructor(exports, seed) {
    this.wasm = exports;
    this.top = exports.__heap_base.value;
    this.instance = this.allocate(exports.instanceBytes());
    this.check("load", exports.init(this.instance, this.allocate(exports.workspaceBytes()), seed));
    this.base = this.top;
  }

  // What a call allocates lasts until the next one.
  allocate(bytes) {
    const start = Math.ceil(this.top / ALIGNMENT) * ALIGNMENT, { memory } = this.wasm;
    this.top = start + bytes;
    if (this.top > memory.buffer.byteLength) memory.grow(Math.ceil((this.top - memory.buffer.byteLength) / PAGE));
    return start;
  }

  view(Type, start, length) {
    return new Type(this.wasm.memory.buffer, start, length);
  }

  put(array) {
    const start = this.allocate(array.byteLength);
    this.view(Uint8Array, start, array.byteLength).set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
    return start;
  }

  text(start) {
    const rest = this.view(Uint8Array, start);
    return decode(rest.subarray(0, rest.indexOf(0)));
  }

  check(name, status) {
    if (!status) return;
    const misfit = this.wasm.misfit(), [text] = this.view(Uint32Array, misfit + 16, 1);
    const numbers = this.view(BigInt64Array, misfit, 2);
    const sizes = text ? `\n  ${this.text(text)}${numbers.some(Boolean) ? `; they are ${numbers.join(" and ")}` : ""}` : "";
    throw new ModelError(`${name} failed: ${this.text(this.wasm.statusText(status))}${sizes}`, status);
  }

  find(owner, noun, name, names) {
    if (names.includes(name)) return names.indexOf(name);
    this.top = this.base;
    const [wanted, ...known] = [name, ...names].map((text) => this.put(encode(`${text}\0`)));
    const best = names[this.wasm.suggest(wanted, this.put(Uint32Array.from(known)), names.length)];
    const guess = best === undefined ? "" : `\n  did you mean ${quote(best)}?`;
    throw new ModelError(`${owner} has no ${noun} ${quote(name)}${guess}\n  ${noun}s: ${names.join(", ")}`);
  }

  read(about, given) {
    const ports = about.inputs.filter((port) => !port.bytes), names = ports.map((port) => port.name);
    const [first] = given;
    if (given.length === 1 && first?.constructor === Object && !((isList(first.shape) || (ports[0]?.picture && first.width)) && "data" in first)) {
      for (const name in first) this.find(about.name, "input", name, names);
      given = names.map((name) => first[name]);
    }
    if (given.length > ports.length || ports.slice(given.length).some((port) => !("fallback" in port)))
      throw new ModelError(`${about.name} takes ${ports.length} inputs, but is given ${given.length}\n  ${about.signature}`);
    const tensors = ports.map((port, i) => toTensor(port, given[i]));
    fillShapes(ports, tensors, about.ranges);
    if (ports.length < about.inputs.length) addBytes(ports, tensors);
    return tensors;
  }

  call(name, given) {
    const index = this.find("the model", "function", name, FUNCTIONS.map((about) => about.name));
    const about = FUNCTIONS[index], inputs = this.read(about, given), ports = [...about.inputs, ...about.outputs];
    this.top = this.base;
    const values = this.allocate(ports.length * VALUE_BYTES);
    const places = ports.map((port, i) => {
      const rank = port.shape.length, tensor = this.allocate(TENSOR_BYTES);
      const shape = this.put(BigInt64Array.from(inputs[i]?.shape ?? Array(rank).fill(0), BigInt));
      const data = inputs[i] ? this.put(inputs[i].data) : 0;
      this.view(Uint32Array, tensor, TENSOR_BYTES / 4).set([data, 1, 0, rank, port.dtype, shape, 0, 0, 0, 0]);
      this.view(Uint32Array, values + i * VALUE_BYTES, 2).set([1, tensor]);
      return { port, tensor, Type: globalThis[port.array], shape: () => [...this.view(BigInt64Array, shape, rank)].map(Number) };
    }).slice(inputs.length);

    this.check(name, this.wasm.call(this.instance, index, values, 0));
    for (const place of places) {
      place.data = this.allocate(product(place.shape()) * place.Type.BYTES_PER_ELEMENT);
      this.view(Uint32Array, place.tensor, 1)[0] = place.data;
    }
    this.check(name, this.wasm.call(this.instance, index, values, 1));

    const elements = (place) => this.view(place.Type, place.data, product(place.shape()));
    const string = (span) => decode(this.view(Uint8Array, places.at(-1).data + Number(span >> 32n), Number(span & 0xffffffffn)));
    const results = places.filter((place) => !place.port.bytes).map((place) => {
      if (place.port.text) return [place.port.name, decode(elements(place))];
      const data = place.port.strings ? Array.from(elements(place), string) : elements(place).slice();
      return [place.port.name, Object.defineProperty(data, "shape", { value: place.shape() })];
    });
    return results.length === 1 ? results[0][1] : Object.fromEntries(results);
  }
}

async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (source instanceof URL && source.protocol === "file:") {
    const files = "node:fs/promises"; // as a variable, so that bundlers leave it alone
    source = await (await import(/* webpackIgnore: true */ /* @vite-ignore */ files)).readFile(source);
  } else if (source instanceof URL || typeof source === "string") {
    const response = await fetch(source);
    if (!response.ok) throw new ModelError(`cannot fetch ${source}: status ${response.status}`);
    source = await response.arrayBuffer();
  }
  return WebAssembly.compile(source);
}

export async function load({ wasm = WASM, seed = 0 } = {}) {
  if (seed !== seed >>> 0) throw new ModelError(`seed must be a whole number from 0 to 4294967295, but is ${seed}`);
  const instance = new Instance((await WebAssembly.instantiate(await compile(wasm))).exports, seed);
  const model = {
    functions: FUNCTIONS,
    call: (name, ...inputs) => instance.call(name, inputs),
    reset: () => instance.wasm.reset(instance.instance),
  };
  for (const { name, isMethod } of FUNCTIONS) if (isMethod) model[name] = (...inputs) => instance.call(name, inputs);
  // Frameworks probe objects for properties, so only a near miss of a function's name is an error.
  const get = (target, name) => {
    if (name in target || typeof name !== "string" || name === "then") return target[name];
    try {
      instance.find("the model", "function", name, FUNCTIONS.map((about) => about.name));
    } catch (error) {
      if (error.message.includes("did you mean")) throw error;
    }
  };
  return new Proxy(model, { get });
}
