"""The packages of served.py, and a server that has them."""

import pytest
from harness import Mlpack
from served import MODELS, QUICK, SPIN, TOTAL
from serving import (
    Server,
)


@pytest.fixture(scope="session")
def packages(tmp_path_factory, digits):
    mlpack = Mlpack(tmp_path_factory.mktemp("served"))
    models = [mlpack.save(model, name) for name, model in MODELS.items()]
    mlpack("build", *models, "--name", "many", "--dim", "n=1..16", *QUICK)
    return {
        "digits": digits,
        "many": mlpack.folder / "many.mlpk",
        "total": mlpack.build(TOTAL, "--state", "new=old", *QUICK, name="total"),
        "spin": mlpack.build(SPIN, *QUICK, name="spin"),
    }


@pytest.fixture(scope="module")
def server(packages):
    served = [packages[name] for name in ("digits", "many", "total")]
    with Server(*served, "--workers", 2) as running:
        yield running
