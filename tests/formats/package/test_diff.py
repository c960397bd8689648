"""`mlpack diff`, on real builds, and on edited manifests for each of its rules."""

import copy
import json

import pytest
from archives import rebuilt
from c_programs import dense_model, linking, random, run_c
from harness import HOST_TARGET, Mlpack, make_model

ALL, TYPED, SLOTS = ["typed", "packed", "importing"], ["typed"], ["typed", "importing"]


def compare(mlpack, before, after):
    done = mlpack("diff", before, after, "--json", status=None)
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert result["breaking"] == any(change["breaks"] for change in result["changes"])
    assert done.returncode == (3 if result["breaking"] else 0), done.stderr
    return result


def assert_changes(result, *expected):
    """Each is (words, effect), where the effect is a list of broken callers or a severity."""
    found = [(change["message"], change["breaks"] or change["severity"]) for change in result["changes"]]
    assert len(found) == len(expected), found
    for (message, effect), (words, wanted) in zip(found, expected, strict=True):
        assert words in message and effect == wanted, found


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Versions of the package `net`, by what sets each apart."""
    mlpack = Mlpack(tmp_path_factory.mktemp("versions"))
    chain = make_model(
        "m (float[n,8] x) => (float[n,5] y) { h = MatMul(x, w)\n s = Softmax(h)\n y = MatMul(s, v) }",
        {"w": random(0, 8, 40), "v": random(1, 40, 5)},
    )
    versions = {
        "dense": [dense_model(1)],
        "retrained": [dense_model(2)],
        "fixed": [chain, "--dim", "n=2"],
        "narrow": [chain, "--dim", "n=1..4"],
        "wide": [chain, "--dim", "n=1..64"],
    }
    return {
        name: mlpack.build(*arguments, "--scalar", name="net").rename(mlpack.folder / f"{name}.mlpk")
        for name, arguments in versions.items()
    }


def test_the_same_package(mlpack, digits):
    assert mlpack("diff", digits, digits, "--strict").stdout == "digits: no differences\n"
    assert_changes(compare(mlpack, digits, digits))


def test_new_weights_are_compatible(mlpack, built):
    result = compare(mlpack, built["dense"], built["retrained"])
    assert_changes(result, ("built from another model", "compatible"))
    assert result["functions"] == []
    mlpack("diff", built["dense"], built["retrained"], "--strict")


def test_ranges_and_workspace(mlpack, built):
    narrow, wide = built["narrow"], built["wide"]
    old, new = (mlpack.manifest(package)["functions"][0]["workspace_bytes"] for package in (narrow, wide))
    result = compare(mlpack, narrow, wide)
    assert_changes(
        result,
        (f"grows from {old} to {new} bytes", "warning"),
        ("each thread's scratch", "warning"),
        ("was 1..4, and is 1..64", "compatible"),
        ("the option dims", "compatible"),
    )
    sizes = {size["what"]: (size["before"], size["after"]) for size in result["sizes"]}
    assert sizes["workspace"] == (old, new)
    assert sizes["package"] == (narrow.stat().st_size, wide.stat().st_size)
    assert "--strict is given" in mlpack("diff", narrow, wide, "--strict", status=3).stderr

    done = mlpack("diff", wide, narrow, status=3)
    assert done.stderr == f"difference: {narrow} breaks callers of {wide}\n"
    assert "  - predict(x: f32[n,8]) -> (y: f32[n,5]), n=1..64\n  + predict(" in done.stdout
    assert f"({(old - new) / new:+.1%})" in next(
        line for line in done.stdout.splitlines() if "workspace of" in line
    )


def test_a_size_that_becomes_free_breaks_typed_callers_only(mlpack, built):
    """The verdict is held against real callers of the old package."""
    [change] = [one for one in compare(mlpack, built["fixed"], built["narrow"])["changes"] if one["breaks"]]
    assert change["breaks"] == SLOTS
    caller = """#include "net.h"
    int main(void) {
      static _Alignas(NET_WORKSPACE_ALIGNMENT) char workspace[NET_WORKSPACE_BYTES];
      static float x[16], y[10];
      net_instance net;
      return net_init(&net, workspace, sizeof workspace, NULL) || net_predict(&net, x, y);
    }"""
    run_c(mlpack.folder, caller, *linking(mlpack.unpack(built["fixed"])))
    with pytest.raises(AssertionError, match="too few arguments"):
        run_c(mlpack.folder, caller, *linking(mlpack.unpack(built["narrow"])))
    assert mlpack.run(built["narrow"], {"x": random(0, 2, 8)})["y"].shape == (2, 5)


def port(text, **more):
    """From "x f32 1,n"."""
    name, dtype, shape = text.split()
    dtype = {"f": "float", "i": "int"}[dtype[0]] + dtype[1:]
    shape = [int(extent) if extent.isdigit() else extent for extent in shape.split(",")]
    bounds = [extent if isinstance(extent, int) else more.pop("bound", 99) for extent in shape]
    return {"name": name, "dtype": dtype, "shape": shape, "max_shape": bounds} | more


def dims(**ranges):
    return [{"name": name, "min": low, "max": high} for name, (low, high) in ranges.items()]


def signature(inputs="x f32 4", outputs="y f32 4", **more):
    def ports(given):
        return [port(text) for text in given.split(";")] if isinstance(given, str) else [given]

    most = {dim["name"]: dim["max"] for dim in more.get("free_dims", [])}
    bounded = [one | {"max_shape": [most.get(size, size) for size in one["shape"]]} for one in ports(inputs)]
    return {"inputs": bounded, "outputs": ports(outputs)} | more


def state(text, **more):
    return {"states": [{"input": port(text, **more), "output": port(text, **more)}]}


def edited(mlpack, package, *changes):
    """A copy of the package for each change, which is a function of the manifest."""
    return [
        rebuilt(package, mlpack.folder / f"{index}.mlpk", lambda manifest, _, change=change: change(manifest))
        for index, change in enumerate(changes)
    ]


N, NM, MN = dims(n=(1, 8)), dims(n=(1, 8), m=(1, 8)), dims(m=(1, 8), n=(1, 8))
QUANTISED = {"scale": 0.5, "zero_point": 1}

SIGNATURES = {
    "dtype": (signature(), signature("x f16 4"), [("was f32[4], and is f16[4]", ALL)]),
    "size": (signature(), signature(outputs="y f32 5"), [('the output "y" was f32[4], and is f32[5]', ALL)]),
    "rank": (signature(), signature("x f32 1,4"), [("and is f32[1,4]", ALL)]),
    "renamed port": (signature(), signature("z f32 4"), [('the input "x" is now named "z"', ALL)]),
    "new input": (signature(), signature("w f32 1; x f32 4"), [('the input "w" is new', ALL)]),
    "new output": (signature(), signature(outputs="y f32 4; z f32 1"), [('the output "z" is new', ALL)]),
    "lost input": (signature("w f32 1; x f32 4"), signature(), [('the input "w" is gone', ALL)]),
    "order": (
        signature("a f32 4; b f32 4"),
        signature("b f32 4; a f32 4"),
        [('"a", "b", and is "b", "a"', ALL)],
    ),
    "higher minimum": (
        signature("x f32 n", free_dims=N),
        signature("x f32 n", free_dims=dims(n=(2, 9))),
        [("was 1..8, and is 2..9", ALL)],
    ),
    "free to fixed": (signature("x f32 n", free_dims=N), signature(), [("was f32[n], and is f32[4]", ALL)]),
    "fixed to free": (signature(), signature("x f32 n", "y f32 n", free_dims=N), [("fixed at 4", SLOTS)]),
    "fixed to a range without it": (
        signature(),
        signature("x f32 n", free_dims=dims(n=(5, 8))),
        [("fixed at 4", ALL)],
    ),
    "renamed dimension": (
        signature("x f32 n", "y f32 2*n+1", free_dims=N),
        signature("x f32 nn", "y f32 2*nn+1", free_dims=dims(nn=(1, 8))),
        [('"n" is now named "nn"', "warning")],
    ),
    "formula": (
        signature("x f32 n", "y f32 n+1", free_dims=N),
        signature("x f32 n", "y f32 n+2", free_dims=N),
        [("and is f32[n+2]", ALL)],
    ),
    "swapped names": (
        signature("x f32 n,m", "y f32 n", free_dims=NM),
        signature("x f32 m,n", "y f32 n", free_dims=MN),
        [("now follow other inputs", ALL), ("is now named", "warning"), ("is now named", "warning")],
    ),
    "tied": (
        signature("x f32 n,m", free_dims=NM),
        signature("x f32 n,n", free_dims=N),
        [("and is f32[n,n]", ALL)],
    ),
    "untied": (
        signature("x f32 n,n", free_dims=N),
        signature("x f32 n,m", free_dims=NM),
        [("is now two", SLOTS)],
    ),
    "order of dimensions": (
        signature("x f32 n,m", free_dims=NM),
        signature("x f32 n,m", free_dims=MN),
        [("in another order", TYPED)],
    ),
    "larger bound": (
        signature(outputs="y f32 n", data_dims=N),
        signature(outputs="y f32 n", data_dims=dims(n=(1, 9))),
        [("needs a larger buffer", SLOTS)],
    ),
    "smaller bound": (
        signature(outputs="y f32 n", data_dims=N),
        signature(outputs="y f32 n", data_dims=dims(n=(1, 7))),
        [("and has 7", ["importing"])],
    ),
    "depends on the data": (
        signature("x f32 n", "y f32 n", free_dims=N),
        signature("x f32 n", "y f32 k", free_dims=N, data_dims=dims(k=(0, 8))),
        [("and is f32[k]", ALL)],
    ),
    "quantisation": (
        signature(port("x i8 4", quantization=QUANTISED)),
        signature(port("x i8 4", quantization=QUANTISED | {"zero_point": 2})),
        [("zero point 1, and has scale 0.5 and zero point 2", ALL)],
    ),
    "labels": (
        signature(outputs=port("y i64 1", labels=["cat", "dog"])),
        signature(outputs=port("y i64 1", labels=["cat", "cow", "dog"])),
        [('label 1 of the output "y" was "dog", and is "cow"', ALL)],
    ),
    "more labels": (
        signature(outputs=port("y i64 1", labels=["cat"])),
        signature(outputs=port("y i64 1", labels=["cat", "dog"])),
        [("had 1 label, and has 2", "warning")],
    ),
    "preprocessing": (
        signature(port("x f32 4", preprocessing={"mean": [0.5]})),
        signature(port("x f32 4", preprocessing={"mean": [0.25]})),
        [("was --mean 0.5, and is --mean 0.25", ALL)],
    ),
    "resizing": (
        signature(port("x f32 4", preprocessing={"mean": [0.5]})),
        signature(port("x f32 4", preprocessing={"mean": [0.5], "filter": "bilinear"})),
        [("--filter bilinear", "warning")],
    ),
    "new state": (signature(), signature(**state("h f32 2")), [("now keeps state", ALL)]),
    "lost state": (signature(**state("h f32 2")), signature(), [("no longer keeps state", ALL)]),
    "other state": (
        signature(**state("h f32 2")),
        signature(**state("c f16 1")),
        [("its state", "compatible")],
    ),
    "smaller cache": (
        signature(**state("h f32 past", bound=16)),
        signature(**state("h f32 past", bound=8)),
        [("full at 8, and was at 16", ALL)],
    ),
    "larger cache": (
        signature(**state("h f32 past", bound=8)),
        signature(**state("h f32 past", bound=16)),
        [("its state", "compatible")],
    ),
    "symbol": (signature(), signature(symbol="net_predict_2"), [('and is "net_predict_2"', TYPED)]),
}


@pytest.mark.parametrize("case", SIGNATURES)
def test_signatures(mlpack, built, case):
    *signatures, expected = SIGNATURES[case]
    changes = [lambda manifest, one=one: manifest["functions"][0].update(one) for one in signatures]
    assert_changes(compare(mlpack, *edited(mlpack, built["dense"], *changes)), *expected)


def nothing(_):
    pass


def add_function(manifest, name="second"):
    for functions in (manifest["functions"], manifest["targets"][0]["functions"]):
        functions.append(functions[0] | {"name": name})


def add_target(manifest):
    manifest["targets"].append(copy.deepcopy(manifest["targets"][0]) | {"name": "other"})


def variants(**features):
    listed = [{"name": name, "features": needs} for name, needs in features.items()]
    return lambda manifest: manifest["targets"][0].update(variants=listed)


def imports(*names, called=(), **more):
    def change(manifest):
        function = {"symbol": "", "workspace_bytes": 0} | signature(**more)
        manifest["imports"] = [{"package": "lib", "function": function | {"name": name}} for name in names]
        manifest["functions"][0]["imports"] = list(called)

    return change


def without_symbol(name):
    return lambda manifest: manifest.update(symbols=[s for s in manifest["symbols"] if s["name"] != name])


PACKAGES = {
    "name": (nothing, lambda m: m.update(name="web"), [('is now named "web"', ALL)]),
    "new function": (nothing, add_function, [("no longer the only", "warning"), ("is new", "compatible")]),
    "lost function": (add_function, nothing, [("the function is gone", ALL)]),
    "internal": (add_function, lambda m: m.update(internals=[{"name": "second"}]), [("now internal", ALL)]),
    "new target": (nothing, add_target, [('the target "other" is new', "compatible")]),
    "lost target": (add_target, nothing, [('the target "other" is gone', ALL)]),
    "flags": (nothing, lambda m: m["targets"][0].update(flags=["-mfloat-abi=soft"]), [("-mfloat-abi", ALL)]),
    "lost baseline": (variants(fast=["f"], plain=[]), variants(fast=["f"]), [('has only "plain"', ALL)]),
    "lost variant": (variants(fast=["f"], plain=[]), variants(plain=[]), [('variant "fast"', "warning")]),
    "lost symbol": (nothing, without_symbol("net_reset"), [('"net_reset" is gone', TYPED)]),
    "hidden symbol": (nothing, without_symbol("net_weights"), [("other files differ", "compatible")]),
    "new import": (nothing, imports("f", called=[0]), [('now calls "lib.f"', ALL), ("is new", "warning")]),
    "lost import": (imports("f", called=[0]), nothing, [("cannot be bound", TYPED)]),
    "moved imports": (imports("f", "g"), imports("g", "f"), [("position 0", TYPED), ("position 1", TYPED)]),
    "import asks more": (
        imports("f", inputs="x f32 n", free_dims=N),
        imports("f", inputs="x f32 n", free_dims=dims(n=(1, 9))),
        [("does not cover 1..9", ALL)],
    ),
    "import asks less": (
        imports("f", inputs="x f32 n", free_dims=N),
        imports("f", inputs="x f32 n", free_dims=dims(n=(1, 7))),
        [("other files differ", "compatible")],
    ),
    "bindings": (
        lambda m: m["options"].update(bindings=["rust"]),
        nothing,
        [("bindings for rust", TYPED), ("the option bindings", "compatible")],
    ),
    "facts": (
        lambda m: m.update(version="1", license="MIT"),
        lambda m: m.update(version="2", license="GPL-3.0-only"),
        [('the licence was "MIT"', "warning"), ('the version was "1", and is "2"', "compatible")],
    ),
}


@pytest.mark.parametrize("case", PACKAGES)
def test_packages(mlpack, built, case):
    *changes, expected = PACKAGES[case]
    assert_changes(compare(mlpack, *edited(mlpack, built["dense"], *changes)), *expected)


def test_a_models_text_stays_text(mlpack, built):
    name = "a|b\n```\n# <img src=x> [c](d) \x1b[2J"
    old, new = edited(
        mlpack,
        built["dense"],
        lambda manifest: add_function(manifest, name),
        lambda manifest: (add_function(manifest, name), manifest["functions"][1].update(signature())),
    )
    assert compare(mlpack, old, new)["functions"][0]["name"] == name
    assert "\x1b" not in mlpack("diff", old, new, status=3).stdout

    markdown = mlpack("diff", old, new, "--markdown", status=3).stdout
    title, signatures, rest = markdown.replace("```diff\n", "```\n").split("\n```\n")
    assert title == "### net: 2 breaking changes\n"
    assert [line[:2] for line in signatures.splitlines()] == ["- ", "+ "]
    unescaped = [line.replace("\\\\", "") for line in rest.splitlines()]
    for character in "<[`":
        assert all(line.count(character) == line.count("\\" + character) for line in unescaped)
    rows = [line.replace("\\|", "") for line in unescaped if line.startswith("|")]
    assert {row.count("|") for row in rows} == {6} and HOST_TARGET in rows[-1]


def test_refusals(mlpack, digits):
    (mlpack.folder / "cut.mlpk").write_bytes(digits.read_bytes()[:-5000])
    assert "cut.mlpk" in mlpack("diff", digits, "cut.mlpk", status=1).stderr
    assert "NEW is missing" in mlpack("diff", digits, status=2).stderr
    assert "exclude each other" in mlpack("diff", digits, digits, "--json", "--markdown", status=2).stderr
