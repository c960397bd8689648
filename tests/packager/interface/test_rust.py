"""Programs on the crate of --bindings rust, built offline by each cargo that is installed."""

import json
import os
import shutil
import textwrap
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import HOST_TARGET, assert_agree, execute, make_model, onnx_runtime

# Debian's is the oldest that the crate supports.
CARGOS = sorted({path for path in (shutil.which("/usr/bin/cargo"), shutil.which("cargo")) if path})


@pytest.fixture(params=CARGOS)
def cargo(request, mlpack):
    """Runs the body of a main function that uses a package's crate, with warnings as errors."""

    def run(package, crate, body, status=0, features=(), **variables):
        folder = mlpack.folder / "app"
        (folder / "src").mkdir(parents=True, exist_ok=True)
        (folder / "Cargo.toml").write_text(
            '[package]\nname = "app"\nversion = "0.0.0"\nedition = "2021"\n'
            f'[dependencies]\n{crate} = {{ path = "{mlpack.unpack(package)}/bindings/rust", '
            f"features = {list(features)} }}\n"
        )
        (folder / "src/main.rs").write_text(
            f"#![forbid(unsafe_code)]\nuse {crate}::*;\n"
            f"fn main() -> Result<(), Error> {{\n{textwrap.dedent(body)}\nOk(())\n}}\n"
        )
        rustc = Path(request.param).with_name("rustc")
        environment = os.environ | {"RUSTC": str(rustc), "RUSTFLAGS": "-Dwarnings"} | variables
        done = execute(request.param, "run", "--offline", "-q", cwd=folder, env=environment, status=status)
        return done.stderr if status else [json.loads(line) for line in done.stdout.splitlines()]

    return run


def test_a_call_with_a_free_dimension_agrees_with_onnx_runtime(mlpack, cargo):
    random = np.random.default_rng(0)
    model = make_model(
        "g (float[n, 4] x) => (float[n, 3] y) { p = MatMul(x, w)\n y = Tanh(p) }",
        {"w": random.normal(size=(4, 3)).astype(np.float32)},
    )
    x = random.normal(size=(2, 4)).astype(np.float32)
    # Its library is libm.a, which must not hide the system's from the program.
    package = mlpack.build(model, "--dim", "n=1..5", "--bindings", "rust", name="m")
    [y, message] = cargo(
        package,
        "m",
        f"""
        let x = {x.ravel().tolist()};
        let mut y = [7.0; predict::OUT_Y_COUNT];
        assert_eq!((predict::DIM_N_RANGE, y.len()), (1..=5, 15));

        let mut memory = vec![0xff; MEMORY_BYTES + 64];
        let too_small = Model::new(&mut memory[..8]).err();
        assert_eq!(too_small, Some(Error::Status(abi::MLPK_ERROR_WORKSPACE)));
        for start in 0..64 {{
            Model::new(&mut memory[start..][..MEMORY_BYTES])?;
        }}
        let mut model = Model::new(&mut memory[3..])?;

        let length = |name, expected, found| Err(Error::Length {{ name, expected, found }});
        assert_eq!(model.predict(2, &x[1..], &mut y), length("x", 8, 7));
        assert_eq!(model.predict(1, &x, &mut y), length("x", 4, 8));
        assert_eq!(model.predict(2, &x, &mut y[..5]), length("y", 6, 5));
        for n in [0, 6, usize::MAX] {{
            assert_eq!(model.predict(n, &x, &mut y), Err(Error::Status(abi::MLPK_ERROR_RANGE)));
        }}
        assert_eq!(y, [7.0; 15]);

        assert_eq!(model.predict_bounds(4)?.out_y, [4, 3]);
        let call = || model.predict(2, &x, &mut y);
        let shapes = std::thread::scope(|scope| scope.spawn(call).join().unwrap())?;
        assert_eq!(shapes.out_y, [2, 3]);
        assert_eq!(y[6..], [7.0; 9]);
        assert!(y[0].atanh().is_finite());
        println!("{{:?}}\\n{{:?}}", &y[..6], model.predict_bounds(6).unwrap_err().to_string());
        """,
    )
    assert_agree({"y": np.float32(y).reshape(2, 3)}, onnx_runtime(model, {"x": x}), 1e-5)
    assert "outside the range" in message
    files = {file["path"]: file["kind"] for file in mlpack.manifest(package)["files"]}
    assert files["bindings/rust/src/lib.rs"] == "binding"
    assert "#![no_std]" in (mlpack.unpack(package) / "bindings/rust/src/lib.rs").read_text()


def test_state_that_grows_and_results_that_depend_on_the_data(mlpack, cargo):
    model = make_model("""
        g (float[2] x, bool[2] keep, float[past] seen)
            => (int64[1, k] found, float[all] history, float[all] more) {
            zero = Constant<value = float {0}>()
            kept = Where(keep, x, zero)
            more = Concat<axis = 0>(seen, kept)
            history = Neg(more)
            found = NonZero(more)
        }""")
    package = mlpack.build(model, "--state", "more=seen", "--dim", "past=0..2", "--bindings", "rust")
    printed = cargo(
        package,
        "model",
        """
        let mut memory = [0; MEMORY_BYTES];
        let mut model = Model::new(&mut memory)?;
        let mut found = [0; predict::OUT_FOUND_COUNT];
        let mut history = [0.0; predict::OUT_HISTORY_COUNT];
        for _ in 0..2 {
            for (x, keep) in [([1.0, 2.0], [false, true]), ([3.0, 0.0], [true, true])] {
                let shapes = model.predict(&x, &keep, &mut found, &mut history)?;
                println!("[{:?}, {:?}]", &found[..shapes.out_found[1]], &history[..shapes.out_history[0]]);
            }
            let full = model.predict(&[0.0; 2], &[true; 2], &mut [0; 64], &mut [0.0; 64]);
            assert_eq!(full, Err(Error::Status(abi::MLPK_ERROR_STATE)));
            model.reset();
        }
        """,
    )
    assert printed == [[[1], [0, -2]], [[1, 2], [0, -2, -3, 0]]] * 2


def test_any_names_give_valid_identifiers(mlpack, cargo):
    names = ["self", 'a"b\\', "A b/", "*/ `\n/// \u202e é{}"]
    tensor = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("Sub", names[:2], ["t"]),
            onnx.helper.make_node("Less", ["t", names[2]], names[3:]),
        ],
        "g",
        [tensor(name, onnx.TensorProto.INT32, ["fn"]) for name in names[:3]],
        [tensor(names[3], onnx.TensorProto.BOOL, ["fn"])],
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    paths = [
        mlpack.save(model, stem) for stem in ("match", "match_bounds", "new", "Model", "core", "9 lives")
    ]
    mlpack("build", *paths, "--name", "type", "--dim", "fn=1..2", "--bindings", "rust", "-o", "odd.mlpk")
    [name] = cargo(
        mlpack.folder / "odd.mlpk",
        "type_",
        """
        let mut memory = [0; MEMORY_BYTES];
        let mut model = Model::new(&mut memory)?;
        let mut less = [9; 2];
        model.match_(2, &[5, 5], &[1, 3], &[3, 3], &mut less)?;
        assert_eq!(less, [0, 1]);
        model.new_(1, &[0], &[0], &[1], &mut less)?;
        assert_eq!(less, [1, 1]);
        if let Err(Error::Length { name, .. }) = model.core_(1, &[0], &[0], &[1], &mut []) {
            println!("{:?}", name.as_bytes());
        }
        """,
    )
    assert bytes(name).decode() == names[3]


def test_labels_scalars_and_empty_tensors(mlpack, cargo):
    model = make_model("""
        g (int64 code, float16[0] none) => (string word, float16[0] same) {
            word = ai.onnx.ml.LabelEncoder<keys_int64s = [4, 7], values_strings = ["chat", "café"]>(code)
            same = Neg(none)
        }""")
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 2))
    [word] = cargo(
        mlpack.build(model, "--bindings", "rust"),
        "model",
        """
        let mut word = [0];
        let shapes = Model::new(&mut [0; MEMORY_BYTES])?.predict(&[7], &[0u16; 0], &mut word, &mut [])?;
        assert_eq!((shapes.out_word.len(), shapes.out_same), (0, [0]));
        println!("{:?}", predict::OUT_WORD_LABELS[word[0] as usize]);
        """,
    )
    assert word == "café"


def test_the_crate_picks_its_target_or_says_what_there_is(mlpack, cargo):
    model = make_model("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    other = "x86-64" if HOST_TARGET == "aarch64" else "aarch64"
    body = """
        let mut y = [0.0];
        Model::new(&mut [0; MEMORY_BYTES])?.predict(&[2.0], &mut y)?;
        println!("{:?}", y);
        """
    package = mlpack.build(model, "--target", other, "--target", HOST_TARGET, "--bindings", "rust")
    assert cargo(package, "model", body) == [[-2]]
    errors = cargo(package, "model", body, status=101, MLPK_MODEL_TARGET="z80")
    assert "the package model has no code for z80" in errors
    assert f"its targets: {other}, {HOST_TARGET}" in errors


def test_the_error_goes_into_a_box(mlpack, cargo, request):
    """Without a feature from Rust 1.81 on."""
    version = execute(request.node.callspec.params["cargo"], "--version").stdout
    package = mlpack.build(make_model("g (float[2] x) => (y) { y = Neg(x) }"), "--bindings", "rust")
    body = """let error: Box<dyn std::error::Error> = Model::new(&mut []).err().unwrap().into();
        println!("{:?}", error.to_string());"""
    [text] = cargo(package, "model", body, features=[] if int(version.split(".")[1]) >= 81 else ["std"])
    assert "workspace" in text


def test_there_is_no_crate_without_the_flag(mlpack, digits):
    assert not [file for file in mlpack.manifest(digits)["files"] if file["path"].startswith("bindings/")]


def test_a_linked_package_has_one_crate_for_its_members(mlpack, cargo):
    for name, operator, flags in (("a", "Neg", ["--bindings", "rust"]), ("b", "Abs", [])):
        model = make_model(f"g (float[2] x) => (float[2] y) {{ y = {operator}(x) }}")
        mlpack.build(model, "--scalar", *flags, name=name)
    mlpack("link", "a.mlpk", "b.mlpk", "-o", "ab.mlpk")
    body = """
        let mut memory = [0; MEMORY_BYTES + 1];
        let mut model = Model::new(&mut memory[1..])?;
        let mut y = [0.0; 4];
        model.a_predict(&[3.0, -4.0], &mut y[..2])?;
        model.b_predict(&[3.0, -4.0], &mut y[2..])?;
        println!("{:?}", y);
        """
    assert cargo(mlpack.folder / "ab.mlpk", "ab", body) == [[-3, 4, 3, 4]]
