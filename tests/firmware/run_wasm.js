// Runs a module that was linked with hosted.c, on input.bin and output.bin in the working directory.
const fs = require("fs");

const input = fs.openSync("input.bin", "r");
const output = fs.openSync("output.bin", "w");

function call(number, first, address, size) {
  const memory = new Uint8Array(instance.exports.memory.buffer);
  if (number === 63) return fs.readSync(input, memory, address, size);
  if (number === 64) return fs.writeSync(output, memory, address, size);
  process.exit(first);
}

const compiled = new WebAssembly.Module(fs.readFileSync(process.argv[2]));
const instance = new WebAssembly.Instance(compiled, { env: { call } });
instance.exports._start();
