"""The int8 models of MLPerf Tiny on other processors: the host's bytes, within the Cortex-M4's budgets."""

import pytest
from devices import run_on
from harness import HOST_TARGET, assert_agree
from quantized import MLPERF_TINY, on_device, random_inputs


def check_same_bytes(mlpack, model, targets):
    flags = [word for target in {HOST_TARGET, *targets} for word in ("--target", target)]
    package = mlpack.build(model, "--no-vectors", *flags, name="model")
    [function] = mlpack.manifest(package)["functions"]
    calls = [random_inputs(function, seed) for seed in range(3)]
    calls += [{name: array // 16 for name, array in calls[0].items()}]  # loud noise saturates a classifier
    expected = [mlpack.run(package, inputs) for inputs in calls]
    for target in targets:
        for actual, wanted in zip(run_on(mlpack, package, target, calls).outputs, expected, strict=True):
            assert_agree(actual, wanted)


@pytest.mark.parametrize("name", MLPERF_TINY)
def test_microcontrollers_give_the_bytes_of_the_host(mlpack, corpus, name):
    check_same_bytes(mlpack, corpus / MLPERF_TINY[name].model, ["cortex-m4", "cortex-m55", "riscv32"])


def test_a_small_model_does_on_a_cortex_m0(mlpack, corpus):
    check_same_bytes(mlpack, corpus / MLPERF_TINY["keyword spotting"].model, ["cortex-m0"])


@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("name", MLPERF_TINY)
def test_cortex_m4_budgets(mlpack, name):
    for figure, value, limit in on_device(mlpack, MLPERF_TINY[name], "cortex-m4"):
        assert limit is None or value <= limit, figure
