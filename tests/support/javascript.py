"""Runs a script against the module of --bindings js, in Node."""

import json

from harness import execute

FLAGS = ("--target", "wasm32", "--bindings", "js")
HEAD = """import { load, ModelError } from "./js/NAME.mjs";
const plain = (x) =>
  ArrayBuffer.isView(x) ? { data: [...x].map(Number), shape: x.shape, array: x.constructor.name } : x;
const show = (x) => console.log(JSON.stringify(x, (key, value) => plain(value)));
const fails = (f) => {
  try { f(); show(null); } catch (error) { show(error instanceof ModelError && error.message); }
};
const model = await load();
"""


def node(mlpack, package, body):
    """What the script shows, line by line."""
    folder = mlpack.unpack(package)
    (folder / "app.mjs").write_text(HEAD.replace("NAME", mlpack.manifest(package)["name"]) + body)
    return [json.loads(line) for line in execute("node", folder / "app.mjs").stdout.splitlines()]
