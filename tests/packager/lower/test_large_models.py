"""What keeps large models cheap: bodies in parts, kernels generated once, and weights copied once."""

import json

import numpy as np
from c_programs import random
from harness import HOST_TARGET, execute, make_model

ONE_VARIANT = ["--variant", {"x86-64": "sse2", "aarch64": "neon"}[HOST_TARGET]]


def chain(first, count, layer):
    """`layer` has {x}, {y} and {i} in it. The last value is named after the first, with the count."""
    names = [first, *(f"{first}{i + 1}" for i in range(count))]
    return "\n".join(layer.format(x=names[i], y=names[i + 1], i=i) for i in range(count))


def rotations(count):
    return {f"w{i}": np.linalg.qr(random(i, 8, 8))[0] for i in range(count)}


def test_long_lists_of_steps_are_cut_into_parts_inside_loops_and_branches_too(mlpack):
    layer = "{y} = MatMul({x}, w{i})"
    text = f"""net (float[2,8] x, bool flag, int64[1] index) => (float[1,8] y) {{
        {chain("x", 300, layer)}
        looped = Loop(three, "", x300) <
            body = trip (int64 i, bool go, float[2,8] a) => (bool on, float[2,8] b) {{
            on = Identity(go)
            b = If(flag) <
                then_branch = long () => (float[2,8] a300) {{ {chain("a", 300, layer)} }},
                else_branch = short () => (float[2,8] negated) {{ negated = Neg(a) }}>
        }}>
        y = Gather(looped, index)
    }}"""
    model = make_model(text, rotations(300) | {"three": np.int64(3)})
    inputs = {"x": random(0, 2, 8), "flag": np.array(True), "index": np.int64([1])}
    package = mlpack.check(model, inputs, *ONE_VARIANT)

    folder = mlpack.unpack(package) / "targets" / HOST_TARGET
    sources = list(folder.glob("src/*_bodies.c"))
    functions = "".join(source.read_text() for source in sources).split("\n}\n")
    assert max(function.count("MLPK_RUN(") for function in functions) <= 256
    assert len(json.loads((folder / "model_plan.json").read_text())["functions"][0]["steps"]) > 600
    strict = ["-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    execute("gcc", *strict, f"-I{folder}/../../include", *sources)

    np.savez(mlpack.folder / "outside.npz", **inputs | {"index": np.int64([2])})
    assert "index" in mlpack("run", package, "-i", "outside.npz", status=1).stderr


def test_layers_that_are_almost_alike_keep_their_differences(mlpack):
    """Each output after the first of its kind differs in one thing that its kernel's code depends on."""
    outputs = {
        "product": "MatMul(x, w0)",
        "other_weights": "MatMul(x, w1)",
        "no_constant": "MatMul(x, z)",
        "scaled": "Mul(x, two)",
        "other_number": "Mul(x, three)",
        "other_function": "Div(x, three)",
        "squared": "Mul(x, x)",
        "two_operands": "Mul(x, z)",
        "turned": "Mul(x, zt)",
        "padded": "Pad(x, left)",
        "other_side": "Pad(x, right)",
    }
    text = f"""net (float[8,8] x, float[8,8] z) => ({", ".join(f"float[?,?] {name}" for name in outputs)}) {{
        zt = Transpose(z)
        {" ".join(f"{name} = {node}" for name, node in outputs.items())}
    }}"""
    constants = {"two": np.float32(2), "three": np.float32(3), "left": [0, 1, 0, 0], "right": [0, 0, 0, 1]}
    model = make_model(text, rotations(2) | constants)
    mlpack.check(model, {"x": random(0, 8, 8), "z": random(1, 8, 8)}, *ONE_VARIANT)


def test_a_chain_of_shuffles_gives_short_code(mlpack):
    """Each reshape divides the index of the one after it, which could triple its length every time."""
    layer = "{y}a = Reshape({x}, shape)\n{y}b = Transpose<perm=[1,0,2]>({y}a)\n{y} = Neg({y}b)"
    text = f"net (float[5,7,4] x) => (float[7,5,4] x60) {{ {chain('x', 60, layer)} }}"
    package = mlpack.check(make_model(text, {"shape": [5, 7, 4]}), {"x": random(0, 5, 7, 4)}, *ONE_VARIANT)
    assert (
        sum(file.stat().st_size for file in mlpack.unpack(package).glob("targets/*/src/*_kernels_*"))
        < 100_000
    )


def test_weights_that_are_stored_transposed_give_the_same_package(mlpack):
    """Large ones are packed as they lie, unless something else needs them transposed."""
    text = """net (float[1,130] x, float[2,3,130] z) => (float[1,133] a, float[1,133] b, float[2,3,133] c,
                                                         float[1,133] d, float[130,133] e) {{
        {}
        a = MatMul(x, w0)
        b = MatMul(x, w1)
        c = MatMul(z, w2)
        d = MatMul(x, w3)
        e = Add(w3, d)
    }}"""
    weights = [random(i, 130, 133) for i in range(4)]
    inputs = {"x": random(4, 1, 130), "z": random(5, 2, 3, 130)}
    plain = make_model(text.format(""), {f"w{i}": w for i, w in enumerate(weights)})
    transposes = " ".join(f"w{i} = Transpose(t{i})" for i in range(4))
    stored = make_model(text.format(transposes), {f"t{i}": w.T for i, w in enumerate(weights)})

    def summary(package):
        [target] = mlpack.manifest(package)["targets"]
        return target["weights"]["sha256"], target["code_bytes"], target["functions"][0]["workspace_bytes"]

    expected = summary(mlpack.build(plain, *ONE_VARIANT))
    assert summary(mlpack.check(stored, inputs, *ONE_VARIANT, "--dump-ir", "ir")) == expected
    assert next(mlpack.folder.glob("ir/*plan*")).read_text().count("transpose") == 3
    mlpack.check(stored, inputs, *ONE_VARIANT, "--disable-pass", "fold")
