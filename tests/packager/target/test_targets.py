"""Every target: built in one package, audited, linked, and run wherever an emulator can run it."""

import re

import numpy as np
import pytest
from c_programs import dense_model, random
from devices import BOARDS, run_on, run_plain_c
from harness import DIGITS, HOST_TARGET, Mlpack, assert_agree, execute, make_model, onnx_runtime
from serving import RUNTIME

EMULATED = ["aarch64", "armv7", "riscv64", "android-arm64", "android-x64", "wasm32", "windows-x64", *BOARDS]
APPLE = ["macos-arm64", "macos-x64", "ios-arm64"]
ALL = ["x86-64", *EMULATED, *APPLE, "c"]
STRICT = ["-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Werror"]


def for_targets(*names):
    return [word for name in names for word in ("--target", name)]


def entry(manifest, name):
    return next(target for target in manifest["targets"] if target["name"] == name)


def convolutional_model(channels=6, size=8):
    """Plain, depthwise and pointwise convolutions of odd widths, a residual, pooling and a classifier."""
    text = f"""net (float[1,3,{size},{size}] x) => (float[1,7] y) {{
        a = Conv<pads=[1,1,1,1]>(x, w1, b1)
        b = Relu(a)
        c = Conv<pads=[1,1,1,1], group={channels}>(b, w2)
        d = Conv<pads=[1,1,1,1]>(c, w3)
        e = Add(d, b)
        f = MaxPool<kernel_shape=[2,2], strides=[2,2]>(e)
        g = Conv(f, w4)
        h = Sigmoid(g)
        i = GlobalAveragePool(h)
        j = Flatten(i)
        k = MatMul(j, w5)
        y = Softmax(k)
    }}"""
    shapes = {
        "w1": (channels, 3, 3, 3),
        "b1": (channels,),
        "w2": (channels, 1, 3, 3),
        "w3": (channels, channels, 3, 3),
        "w4": (9, channels, 1, 1),
        "w5": (9, 7),
    }
    weights = {name: random(seed, *shape) / 4 for seed, (name, shape) in enumerate(shapes.items())}
    return make_model(text, weights), {"x": random(9, 1, 3, size, size)}


def attention_model(length=5, width=8):
    """Two heads of self-attention, a residual, a normalisation and a GELU's Erf."""
    text = f"""net (float[1,{length},{width}] x) => (float[1,{length},{width}] y) {{
        q0 = MatMul(x, wq)
        k0 = MatMul(x, wk)
        v0 = MatMul(x, wv)
        q1 = Reshape(q0, heads)
        k1 = Reshape(k0, heads)
        v1 = Reshape(v0, heads)
        q = Transpose<perm=[0,2,1,3]>(q1)
        k = Transpose<perm=[0,2,3,1]>(k1)
        v = Transpose<perm=[0,2,1,3]>(v1)
        scores = MatMul(q, k)
        shares = Softmax(scores)
        mixed = MatMul(shares, v)
        back = Transpose<perm=[0,2,1,3]>(mixed)
        joined = Reshape(back, flat)
        sum = Add(joined, x)
        normal = LayerNormalization(sum, scale)
        y = Erf(normal)
    }}"""
    weights = {name: random(seed, width, width) / 4 for seed, name in enumerate(["wq", "wk", "wv"])}
    weights |= {"heads": [1, length, 2, width // 2], "flat": [1, length, width], "scale": random(4, width)}
    return make_model(text, weights), {"x": random(9, 1, length, width)}


MODELS = {"convolutional": convolutional_model, "attention": attention_model}


@pytest.fixture(scope="module")
def everywhere(tmp_path_factory):
    """One package with both models for every target."""
    mlpack = Mlpack(tmp_path_factory.mktemp("everywhere"))
    paths = [mlpack.save(make()[0], name) for name, make in MODELS.items()]
    mlpack("build", *paths, "--name", "net", *for_targets(*ALL))
    return mlpack.folder / "net.mlpk"


def check_on(mlpack, package, target, function, **options):
    model, inputs = MODELS[function]()
    result = run_on(mlpack, package, target, [inputs], function, **options)
    assert_agree(result.outputs[0], onnx_runtime(model, inputs))
    return result


@pytest.mark.parametrize("function", MODELS)
@pytest.mark.parametrize("target", EMULATED)
def test_a_float_model_agrees_with_onnx_runtime(mlpack, everywhere, target, function):
    result = check_on(mlpack, everywhere, target, function)
    if target in BOARDS:
        [needs] = [
            f for f in entry(mlpack.manifest(everywhere), target)["functions"] if f["name"] == function
        ]
        assert 100 < result.stack_bytes <= needs["stack_bytes"] < 2 * result.stack_bytes + 600
        assert result.instructions[0] > 1000


@pytest.mark.full
@pytest.mark.parametrize("target", [name for name in EMULATED if name != "cortex-m0"])
def test_wider_models_agree_too(mlpack, target):
    for model, inputs in (convolutional_model(52, 20), attention_model(37, 72)):
        package = mlpack.build(model, "--target", target, "--no-vectors")
        assert_agree(run_on(mlpack, package, target, [inputs]).outputs[0], onnx_runtime(model, inputs))


def test_verify_audits_every_target_and_runs_the_hosts(mlpack, everywhere):
    report = mlpack("verify", everywhere).stdout
    assert re.search(r"passed on .*the sources for windows-x64.*the sources for cortex-m4", report)


@pytest.mark.parametrize("target", ALL)
def test_a_library_describes_itself_and_keeps_to_its_symbols(mlpack, everywhere, target):
    library = mlpack.unpack(everywhere) / f"targets/{target}/libnet.a"
    [described] = mlpack.manifest(library)["packages"]
    assert (described["target"], described["functions"]) == (target, mlpack.manifest(everywhere)["functions"])

    lines = [line.split() for line in execute("llvm-nm-19", "-gP", library).stdout.splitlines()]
    prefix = "_" if target in APPLE else ""
    symbols = [(line[0].removeprefix(prefix), line[1]) for line in lines if len(line) > 1]
    defined = {name for name, kind in symbols if kind != "U"}
    assert "net_weights" in defined
    assert all(name.startswith("net_") for name in defined)
    allowed = (
        r"mem(cpy|move|set)|getauxval|sysctlbyname|"
        r"__aeabi_[dfilu]\w+|__\w+[sdt][if]\d?|__stack_pointer|__indirect\w+"
    )
    assert [name for name, _ in symbols if name not in defined and not re.fullmatch(allowed, name)] == []


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("windows-x64", ["--target=x86_64-pc-windows-msvc", "-mno-stack-arg-probe", "-Wl,/entry:main"]),
        ("macos-arm64", ["--target=arm64-apple-macos11", "-Wl,-undefined,error"]),
        ("macos-x64", ["--target=x86_64-apple-macos11", "-Wl,-undefined,error"]),
        ("ios-arm64", ["--target=arm64-apple-ios13", "-Wl,-undefined,error"]),
    ],
)
def test_windows_and_macos_libraries_link_into_a_program(mlpack, everywhere, target, flags):
    folder = mlpack.unpack(everywhere)
    source = mlpack.folder / "main.c"
    source.write_text("""#include "net.h"
        void* memcpy(void* to, const void* from, size_t size) { return to; }
        void* memmove(void* to, const void* from, size_t size) { return to; }
        void* memset(void* to, int value, size_t size) { return to; }
        int sysctlbyname(const char* name, void* value, size_t* size, void* next, size_t bytes) { return -1; }
        int main(void) { return net_query(MLPK_ABI_VERSION)->init(0, 0, 0, 0); }""")
    program = mlpack.folder / "program.exe"
    library = folder / f"targets/{target}/libnet.a"
    arguments = ["-ffreestanding", "-nostdlib", "-fuse-ld=lld", f"-I{folder}/include", source, library]
    execute("clang-19", *flags, *arguments, "-o", program)
    assert mlpack.manifest(program)["packages"][0]["target"] == target
    weights = entry(mlpack.manifest(everywhere), target)["weights"]
    assert everywhere.read_bytes()[weights["offset"] :][: weights["size"]] in program.read_bytes()


@pytest.mark.parametrize("target", ALL)
def test_the_header_has_the_workspace_of_the_machine_compiled_for(mlpack, everywhere, target):
    manifest = mlpack.manifest(everywhere)
    include = mlpack.unpack(everywhere) / "include"
    machine = [f"--target={entry(manifest, target)['triple']}", *entry(manifest, target).get("flags", [])]

    def constant(*flags):
        macros = execute(
            "clang-19", *machine, *flags, "-ffreestanding", "-dM", "-E", f"-I{include}", include / "net.h"
        )
        return int(re.search(r"#define NET_WORKSPACE_BYTES (\d+)", macros.stdout)[1])

    def needed(name):
        return max(function["workspace_bytes"] for function in entry(manifest, name)["functions"])

    # Plain C may be what is compiled for any machine.
    assert constant() == max(needed(HOST_TARGET if target == "c" else target), needed("c"))
    assert constant(f"-DNET_FOR_{target.upper().replace('-', '_')}") == needed(target)


@pytest.mark.parametrize(
    "compiler",
    [["gcc", *STRICT], ["clang-19", *STRICT, "-fgnuc-version=0"], ["tcc", "-Werror"]],
    ids=lambda c: c[0],
)
def test_target_c_is_strict_c99(mlpack, everywhere, compiler):
    for function in MODELS:
        check_on(mlpack, everywhere, "c", function, runner=run_plain_c(*compiler))


def test_target_c_has_no_long_literal_and_runs_on_the_host(mlpack):
    name = "x" * 4200
    model = make_model(f"long (float[2] {name}) => (float[2] y) {{ y = Relu({name}) }}")
    package = mlpack.build(model, "--target", "c")
    folder = mlpack.unpack(package)
    execute("gcc", *STRICT, "-fsyntax-only", f"-I{folder}/include", folder / "targets/c/src/model_metadata.c")
    assert "passed on plain" in mlpack("verify", package).stdout


@pytest.mark.parametrize(
    ("target", "compiler"),
    [
        ("cortex-m4", "arm-none-eabi-gcc"),
        ("cortex-m55", "arm-none-eabi-gcc"),
        ("wasm32", "clang-19 --target=wasm32"),
        pytest.param("cortex-m0", "arm-none-eabi-gcc", marks=pytest.mark.full),
        pytest.param("riscv32", "riscv64-unknown-elf-gcc", marks=pytest.mark.full),
    ],
)
def test_the_makefile_rebuilds_a_library_with_a_cross_compiler(mlpack, everywhere, target, compiler):
    out = mlpack.folder / "rebuilt"
    sources = mlpack.unpack(everywhere) / f"targets/{target}/src"
    execute(
        "make", "-C", sources, f"OUT={out}", f"CC={compiler}", "AR=llvm-ar-19", "CFLAGS=-Wall -Wextra -Werror"
    )
    check_on(mlpack, everywhere, target, "convolutional", library=out / "libnet.a")


@pytest.mark.parametrize(
    ("target", "flags", "expected"),
    [
        ("cortex-m4", ["--float-abi", "softfp"], "-mfloat-abi=softfp"),
        ("cortex-m4", ["--cpu", "cortex-m3", "--float-abi", "soft"], "-mcpu=cortex-m3"),
        ("cortex-m7", ["--cpu", "cortex-m7=cortex-m7"], "-mcpu=cortex-m7"),
        ("riscv32", ["--cpu", "rv32ec"], "-mabi=ilp32e"),
        ("riscv32", ["--cpu", "rv32imafc", "--float-abi", "hard"], "-mabi=ilp32f"),
    ],
)
def test_another_cpu_or_float_abi_links_with_firmware_that_has_it(mlpack, target, flags, expected):
    model, inputs = dense_model(1), {"x": random(2, 2, 8)}
    package = mlpack.build(model, "--target", target, *flags)
    assert expected in entry(mlpack.manifest(package), target)["flags"]
    assert_agree(run_on(mlpack, package, target, [inputs]).outputs[0], onnx_runtime(model, inputs))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--target cortex-m0 --float-abi hard", "needs a floating-point unit"),
        ("--target riscv32 --float-abi hard", "needs a floating-point unit"),
        ("--target cortex-m4 --cpu cortex-m44", "cortex-m44"),
        ("--target cortex-m4 --cpu cortex-a53", "not a Cortex-M"),
        ("--target riscv32 --cpu rv64gc", "rv64gc"),
        ("--target cortex-m4 --cpu cortex-m0=cortex-m0plus", "cortex-m4"),
        ("--target cortex-m4 --float-abi sofft", 'did you mean "soft"'),
        ("--cpu cortex-m4", "add --target"),
        ("--max-ram 12Q", "such as 4096, 64K or 2M"),
        ("--weights-section .data", "read-only"),
        ("--weights-section a,b", "takes letters"),
        ("--target wasm32 --weights-section .model", "for ELF targets"),
        ("--target cortex-m44", 'did you mean "cortex-m4"'),
    ],
)
def test_a_wrong_choice_of_machine_is_refused(mlpack, flags, words):
    assert words in mlpack("build", DIGITS / "digits.onnx", *flags.split(), status=2).stderr


def test_the_weights_go_into_the_named_section(mlpack):
    model, inputs = dense_model(1), {"x": random(2, 2, 8)}
    package = mlpack.build(model, "--target", "cortex-m4", "--weights-section", ".model")
    result = run_on(mlpack, package, "cortex-m4", [inputs])
    assert_agree(result.outputs[0], onnx_runtime(model, inputs))
    size = entry(mlpack.manifest(package), "cortex-m4")["weights"]["size"]
    assert re.search(rf"\.model +{size} ", execute("llvm-size-19", "-A", result.program).stdout)
    assert (
        'section(".model")' in (mlpack.unpack(package) / "targets/cortex-m4/src/model_weights.c").read_text()
    )


def test_limits_hold_to_the_byte_and_name_the_largest_contributors(mlpack):
    model, _ = convolutional_model(24, 16)
    for node in model.graph.node:
        node.name = f"layer_{node.output[0]}"
    flags = ["--target", "cortex-m4", "--no-vectors"]
    package = mlpack.build(model, *flags, "--optimize", "size")
    [target] = mlpack.manifest(package)["targets"]
    flash = target["code_bytes"] + target["weights"]["size"]
    ram = target["functions"][0]["workspace_bytes"] + target["functions"][0]["stack_bytes"]
    assert re.search(r"cortex-m4 +flash .* workspace .* stack ", mlpack("inspect", package).stdout)

    build = ["build", "model.onnx", *flags, "--optimize", "size", "-o", "limited.mlpk"]
    refusal = mlpack(*build, "--max-flash", flash - 1, "--max-ram", f"cortex-m4={ram - 1}", status=1).stderr
    assert re.search(rf'{flash} bytes of flash, 1 more.*\n.*\n +20\d\d\d  the weights of "layer_d"', refusal)
    assert re.search(
        rf'{ram} bytes of RAM, 1 more.*\n.*\n +\d+  the tensors and scratch of "layer_d"', refusal
    )
    assert not (mlpack.folder / "limited.mlpk").exists()
    mlpack(*build, "--max-flash", flash, "--max-ram", ram)


ARRAYS = {
    '"x" of "predict"': "g (uint8[{}] x) => (uint8[1] y) {{ y = ReduceMax(x) }}",
    '"y" of "predict"': "g (uint8[1] x) => (y) {{ n = Constant<value_ints=[{}]>() y = Expand(x, n) }}",
}


@pytest.mark.parametrize("target", ["cortex-m4", "riscv32", "wasm32"])
@pytest.mark.parametrize("array", ARRAYS)
def test_both_sides_of_what_32_bits_can_address(mlpack, target, array):
    flags = ["--target", target, "--no-vectors"]
    mlpack.build(make_model(ARRAYS[array].format(2**31 - 1)), *flags)
    too_large = mlpack.save(make_model(ARRAYS[array].format(2**31)))
    assert f"{array} would take {2**31} bytes" in mlpack("build", too_large, *flags, status=1).stderr
    mlpack("build", too_large, "--target", "riscv64", "--no-vectors")


def test_a_workspace_that_32_bits_cannot_address(mlpack):
    model = make_model("""g (float[30000,2] a, float[2,30000] b) => (float[30000,2] y) {
        wide = MatMul(a, b)
        y = MatMul(wide, a)
    }""")
    build = ["build", mlpack.save(model), "--no-vectors", "--target"]
    assert 'the workspace of "predict" would take 36' in mlpack(*build, "cortex-m7", status=1).stderr

    mlpack(*build, "c")
    folder = mlpack.unpack(mlpack.folder / "model.mlpk")
    check = ["clang-19", "-ffreestanding", "-fsyntax-only", f"-I{folder}/include"]
    entry_points = folder / "targets/c/src/model_entry.c"
    execute(*check, "--target=aarch64-none-elf", entry_points)
    assert "cannot address" in execute(*check, "--target=armv7m-none-eabi", entry_points, status=1).stderr


def test_what_cannot_run_here_says_so(mlpack):
    package = mlpack.build(dense_model(1), "--target", "cortex-m4")
    assert "none of the test vectors" in execute(RUNTIME, "verify", package, status=1).stderr
    assert "only for Linux" in mlpack("extract", package, "-C", "out", "--shared", status=1).stderr


def test_cmake_finds_the_target_of_the_system_and_processor(mlpack, everywhere):
    config = mlpack.unpack(everywhere) / "cmake/netConfig.cmake"
    script = mlpack.folder / "choose.cmake"
    script.write_text(config.read_text().split("get_filename_component")[0] + 'message("${_net_target}")')
    for system, processor, target in [
        ("Linux", "aarch64", "aarch64"),
        ("Darwin", "arm64", "macos-arm64"),
        ("Darwin", "x86_64", "macos-x64"),
        ("iOS", "arm64", "ios-arm64"),
        ("Android", "aarch64", "android-arm64"),
        ("Android", "x86_64", "android-x64"),
        ("Linux", "armv7l", "armv7"),
        ("Windows", "AMD64", "windows-x64"),
        ("Generic", "cortex-m55", "cortex-m55"),
    ]:
        given = [f"-DCMAKE_SYSTEM_NAME={system}", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
        assert execute("cmake", *given, "-P", script).stderr.strip() == target


def test_counted_instructions_are_repeatable_and_follow_the_work(mlpack):
    counts = []
    for inner in (256, 1024):
        package = mlpack.build(dense_model(1, 1, inner, 16), "--target", "cortex-m4")
        first, second = run_on(
            mlpack, package, "cortex-m4", [{"x": np.ones((1, inner), "f")}] * 2
        ).instructions
        assert abs(first - second) <= 40
        assert inner * 16 < first < inner * 16 * 8
        counts.append(first)
    assert 3.5 < counts[1] / counts[0] < 4.1
