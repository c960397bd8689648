"""Small packages that import from each other, and what ONNX Runtime says of their functions from x to y."""

import json
from pathlib import Path

import numpy as np
from archives import rebuilt
from c_programs import random
from harness import Mlpack, execute, make_model, onnx_runtime

X = random(0, 1, 4)
SIGNATURE = "(x: f32[1,4]) -> (y: f32[1,4])"


def layer(seed, columns=4):
    text = f"layer (float[1,4] x) => (float[1,{columns}] y) {{ y = Gemm(x, w, b) }}"
    return make_model(text, {"w": random(seed, 4, columns), "b": random(seed + 100, columns)})


COUNTER = make_model("""counter (float[1,4] x, float[1,4] before) => (float[1,4] y, float[1,4] after) {
    y = Add(x, before)
    after = Identity(y)
}""")

# A function is a model, or a list of the functions that it calls in turn. `own` is internal.
PACKAGES = {
    "leaf": {"f": layer(1), "g": layer(2)},
    "mid": {"own": layer(3), "f": ["own", "leaf.f"]},
    "app": {"own": layer(4), "alone": layer(5), "f": ["mid.f", "own", "leaf.g"], "count": ["counter.f"]},
    "ping": {"g": layer(6), "f": ["pong.f"], "again": ["pong.again"]},
    "pong": {"own": layer(7), "f": ["own", "ping.g"], "again": ["ping.again"]},
}


def build(folder, name, functions, signature=SIGNATURE, **keys):
    """Builds FOLDER/NAME.mlpk. A function may also be its entry in mlpack.yaml."""
    mlpack = Mlpack(folder)
    mlpack.folder.mkdir(parents=True, exist_ok=True)
    spec = {"name": name, "functions": {}, "imports": {}, "targets": ["native"], "vectors": False} | keys
    for function, body in functions.items():
        if isinstance(body, list):
            stages = [{"call": call, "name": f"s{i}"} for i, call in enumerate(body)]
            for i, stage in enumerate(stages[1:]):
                stage["inputs"] = {"x": f"s{i}.y"}
            entry = {"pipeline": stages}
            spec["imports"] |= {call: {"signature": signature} for call in body if "." in call}
        elif isinstance(body, dict):
            entry = body
        else:
            entry = {"model": mlpack.save(body, f"{name}_{function}").name}
        spec["functions"][function] = entry | {"internal": function == "own"}
    (mlpack.folder / f"{name}.yaml").write_text(json.dumps(spec, indent=1))
    mlpack("build", f"{name}.yaml", "-o", f"{name}.mlpk")
    return mlpack.folder / f"{name}.mlpk"


def expected(name, x=X):
    """The result of PACKAGE.FUNCTION, from running its models one after the other."""
    package, function = name.split(".")
    body = PACKAGES[package][function]
    if not isinstance(body, list):
        return onnx_runtime(body, {"x": x})["y"]
    for call in body:
        x = expected(call if "." in call else f"{package}.{call}", x)
    return x


def build_faulty(folder):
    """Other packages that are called `leaf`, each in a folder that says what is wrong with it."""

    def entry_object(files):
        return next(path for path in files if path.endswith("leaf_entry.o"))

    def drop(manifest, files):
        path = entry_object(files)
        manifest["files"] = [file for file in manifest["files"] if file["path"] != path]
        del files[path]

    def garble(_, files):
        files[entry_object(files)] = files[entry_object(files)][:200]

    build(folder / "other", "leaf", {"f": layer(8)})
    build(folder / "wide", "leaf", {"f": layer(1, columns=6)})
    build(folder / "foreign", "leaf", PACKAGES["leaf"], targets=["cortex-m4"])
    for name, change in [("incomplete", drop), ("garbled", garble)]:
        (folder / name).mkdir()
        rebuilt(folder / "leaf.mlpk", folder / name / "leaf.mlpk", change)


def build_all(folder):
    """Every package, and the input and each function's result as NAME.f32."""
    folder = Path(folder)
    mlpack = Mlpack(folder)
    for name, functions in PACKAGES.items():
        build(folder, name, functions)
    build(folder, "counter", {"f": COUNTER}, states={"after": "before"})
    build_faulty(folder)
    mlpack("link", "mid.mlpk", "leaf.mlpk", "-o", "merged.mlpk")

    execute("openssl", "genpkey", "-algorithm", "ed25519", "-out", folder / "private.pem")
    execute("openssl", "pkey", "-in", folder / "private.pem", "-pubout", "-out", folder / "public.pem")
    (folder / "signed").mkdir()
    for name in ("mid", "leaf"):
        mlpack("sign", f"{name}.mlpk", "--key", "private.pem", "-o", f"signed/{name}.mlpk")

    once = onnx_runtime(COUNTER, {"x": X, "before": np.zeros_like(X)})
    twice = onnx_runtime(COUNTER, {"x": X, "before": once["after"]})
    names = ["leaf.f", "leaf.g", "mid.f", "app.alone", "app.f", "ping.f", "pong.f"]
    arrays = {name: expected(name) for name in names} | {"x": X, "app.count": once["y"], "twice": twice["y"]}
    for name, array in arrays.items():
        array.tofile(folder / f"{name}.f32")
    np.save(folder / "x.npy", X)
    return folder
