"""Names that would clash in C or Rust: with each other, with the language, or with what is generated."""

import os
import re
from collections import defaultdict

import pytest
from c_programs import WARNINGS, dense_model, run_c
from composing import compose, refusal
from harness import execute, make_model
from importing import X, build, layer

ISO_HEADERS = """assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal
    stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath threads time
    uchar wchar wctype"""
ISO_C = "".join(f"#include <{name}.h>\n" for name in ISO_HEADERS.split())
CPP_KEYWORDS = ["co_await", "const_cast", "dynamic_cast", "reinterpret_cast", "static_cast", "char8_t"]


def negation(port="x", size=1):
    model = make_model(f"f (float[{size}] x) => (float[{size}] y) {{ y = Neg(x) }}")
    model.graph.input[0].name = model.graph.node[0].input[0] = port
    return model


def assert_compiles(folder, name, source=""):
    """The header after all of ISO C's, and as C++."""
    flags = [*WARNINGS, "-fsyntax-only", "-iquote", folder / "include"]
    execute("gcc", "-xc", "-std=c2x", *flags, "-", input=f'{ISO_C}#include "{name}.h"\n{source}')
    execute("g++", "-xc++", "-std=c++20", *flags, "-", input=f'#include "{name}.h"\n{source}')


def check_spelling(mlpack, identifiers):
    """Builds packages whose names and functions spell the identifiers."""
    words = defaultdict(list)
    for identifier in sorted(identifiers):
        package, word = identifier.split("_", 1)
        words[package].append(word)
    for package, functions in words.items():
        for stem in ["other", *functions]:
            mlpack.save(negation(), stem)
        files = [f"{stem}.onnx" for stem in ["other", *functions]]
        done = mlpack("build", *files, "--name", package, "--target", "c", "-o", "p.mlpk", status=None)
        if "--name takes a C identifier" in done.stderr:
            continue
        assert done.returncode == 0, done.stderr
        if "ISO C has" not in done.stderr:
            assert_compiles(mlpack.unpack(mlpack.folder / "p.mlpk"), package)


def inner_underscored(text):
    return set(re.findall(r"\b[A-Za-z][A-Za-z0-9]*_\w+", text))


def test_functions_that_would_spell_a_standard_or_generated_name(mlpack):
    check_spelling(mlpack, ["size_t", "co_await", "INT32_MAX", "aligned_alloc", "input_count", "map_0"])


@pytest.mark.full
def test_functions_that_would_spell_any_standard_or_generated_name(mlpack):
    standard = execute("gcc", "-std=c2x", "-E", "-dD", "-P", "-", input=ISO_C).stdout
    sources = mlpack.unpack(mlpack.build(dense_model(0), "--target", "c")).glob("targets/c/src/model_*.c")
    generated = "".join(path.read_text() for path in sources)
    check_spelling(mlpack, inner_underscored(standard) | inner_underscored(generated) | set(CPP_KEYWORDS))


def test_functions_that_are_called_like_the_packages_own_symbols(mlpack):
    first = build(mlpack.folder, "net", {"f": layer(1)})
    words = [symbol["name"].removeprefix("net_") for symbol in mlpack.manifest(first)["symbols"]]
    assert any(word.startswith("k") for word in words)
    words += ["instance", "WORKSPACE_BYTES", "F_IN_X_COUNT", "body_1", "bind"]
    package = build(mlpack.folder, "net", dict.fromkeys(words, layer(1)), vectors=True)
    assert "passed" in mlpack("verify", package).stdout
    assert_compiles(mlpack.unpack(package), "net")


def test_macros_of_different_functions_stay_apart(mlpack):
    package = build(mlpack.folder, "net", {"a": negation("b_in_c", 2), "a_in_b": negation("c", 3)})
    check = "typedef char sizes[NET_A_IN_B_IN_C_COUNT == 2 && NET_A_IN_B_IN_C_2_COUNT == 3 ? 1 : -1];"
    assert_compiles(mlpack.unpack(package), "net", check)


def test_parameters_and_fields_hide_nothing(mlpack):
    """These make in_body_0, in_f, member_instance and max_align_t twice."""
    build(mlpack.folder, "in", {"f": negation("f"), "g": negation("body_1")})
    for name in ("member", "instance", "align"):
        build(mlpack.folder, name, {"t": negation()})
    mlpack("link", "in.mlpk", "member.mlpk", "instance.mlpk", "align.mlpk", "-o", "max.mlpk")
    assert_compiles(mlpack.unpack(mlpack.folder / "max.mlpk"), "max")
    assert "[-3]" in mlpack("run", "max.mlpk", "g", "-i", "3").stdout


def test_parameters_and_modules_of_users_c(mlpack):
    spec = """
    targets: [native]
    functions:
      first: {c: {sources: [dsp.c], symbol: util_init}, signature: "(INT32_MAX: f32[SIZE_MAX]) -> (int: f32)",
              dims: {SIZE_MAX: 1..2}}
      second: {c: {sources: [dsp_util.c], symbol: init}, signature: "(x: f32) -> (y: f32)"}
    """
    files = {
        "dsp.c": "int util_init(int64_t n, const float* x, float* y) { *y = x[n - 1] + 1; return 0; }",
        "dsp_util.c": "int init(const float* x, float* y) { *y = *x + 2; return 0; }",
    }
    package = compose(mlpack, spec, files)
    assert "[6]" in mlpack("run", package, "first", "-i", "5").stdout
    assert "[7]" in mlpack("run", package, "second", "-i", "5").stdout


def test_rust_takes_the_names_of_its_types_and_tools(mlpack):
    names = [
        "usize",
        "f32",
        "str",
        "Self",
        "clippy",
        "rustfmt",
        "query",
        "extent",
        "Tensor",
        "instance",
        "drop",
        "_",
    ]
    package = build(mlpack.folder, "std", dict.fromkeys(names, negation("_")), bindings=["rust"])
    crate = mlpack.unpack(package) / "bindings/rust"
    execute("cargo", "check", "--offline", "-q", cwd=crate, env=os.environ | {"RUSTFLAGS": "-Dwarnings"})


@pytest.mark.parametrize(
    ("stem", "name"),
    [
        ("features", "features_"),
        ("atomic", "atomic_"),
        ("c", "c"),
        ("m", "m"),
        ("9 $(x) ${y};", "m_9___x____y__"),
    ],
)
def test_a_package_from_any_stem_serves_cmake_and_pkg_config(mlpack, stem, name):
    mlpack("build", mlpack.save(layer(1), stem), "--target", "native")
    folder = mlpack.unpack(mlpack.folder / f"{name}.mlpk")
    source = f"""{ISO_C}
    #include "{name}.h"
    int main(int count, char** words) {{
      (void)words;
      printf("%s %.0f", {name}_query(MLPK_ABI_VERSION)->name, exp(count));
    }}"""
    environment = os.environ | {"PKG_CONFIG_PATH": str(folder / "pkgconfig")}
    flags = execute("pkg-config", "--cflags", "--libs", name, env=environment).stdout.split()
    assert run_c(mlpack.folder, source, *flags, "-lm") == f"{name} 3"
    (mlpack.folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(app NONE)\nfind_package({name} REQUIRED)\n"
        f"get_target_property(path {name}::{name} IMPORTED_LOCATION)\nmessage(STATUS ${{path}})\n"
    )
    printed = execute("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={folder}", cwd=mlpack.folder).stdout
    assert f"{folder}/targets/native/lib{name}.a" in printed


def test_a_given_name_that_hides_a_header_is_kept_with_a_note(mlpack):
    done = mlpack("build", mlpack.save(layer(1)), "--name", "math", "--target", "native")
    assert "hides the system's header" in done.stderr
    assert mlpack.run("math.mlpk", {"x": X})["y"].shape == (1, 4)


def test_two_stages_cannot_give_values_of_one_name(mlpack):
    model = negation()
    model.graph.output[0].name = model.graph.node[0].output[0] = "b.y"
    spec = """
    functions:
      a: {model: a.onnx}
      b: {model: b.onnx}
      both: {pipeline: [{call: a}, {call: b, name: a.b, inputs: {x: a.b.y}}]}
    """
    message = refusal(mlpack, spec, {"a.onnx": model, "b.onnx": negation()})
    assert '"a.b.y" would name the outputs of two stages' in message
