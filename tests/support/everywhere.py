"""Runs one model on each kind of processor, and reads what its package says of its kernels and memory."""

from devices import run_on
from harness import HOST_TARGET, TOLERANCE, assert_agree

# With Helium, with the DSP extension, without vectors, and with three kinds of them.
OTHER_TARGETS = ("cortex-m55", "cortex-m4", "riscv32", "wasm32", "aarch64")


def target_of(mlpack, package):
    return mlpack.manifest(package)["targets"][0]


def run_variants(mlpack, package, inputs):
    """The outputs of each of the host's variants that this processor can run."""
    with open("/proc/cpuinfo") as file:
        flags = {flag.replace("_", "") for flag in file.read().split()}
    variants = [
        one for one in target_of(mlpack, package)["variants"] if set(one.get("features", [])) <= flags
    ]
    return {one["name"]: mlpack.run(package, inputs, "--variant", one["name"]) for one in variants}


def agree_everywhere(mlpack, model, inputs, expected, *flags, targets=OTHER_TARGETS, tolerance=TOLERANCE):
    """Free dimensions must be at their bounds. Gives the host's package."""
    if targets:
        chosen = [word for target in targets for word in ("--target", target)]
        others = mlpack.build(model, *flags, *chosen, name="others")
        for target in targets:
            assert_agree(run_on(mlpack, others, target, [inputs]).outputs[0], expected, tolerance)
    package = mlpack.build(model, *flags, every_variant=True)
    results = run_variants(mlpack, package, inputs)
    assert results
    for outputs in results.values():
        assert_agree(outputs, expected, tolerance)
    return package


def kernels_of(mlpack, package):
    """The first word of each step's kernel."""
    [bodies] = (mlpack.unpack(package) / "targets" / HOST_TARGET / "src").glob("*_bodies.c")
    calls = [line.split(", ")[1] for line in bodies.read_text().splitlines() if "MLPK_RUN(" in line]
    return [name.split("_")[0] for name in calls]


def weights_bytes(mlpack, package):
    return target_of(mlpack, package)["weights"]["size"]


def memory_of(mlpack, package):
    """The first function's record of bytes."""
    return target_of(mlpack, package)["functions"][0]
