import catalogue
import numpy as np
import pytest


@pytest.fixture
def exported():
    """exported(name, exporter) gives a model's path and its inputs, or skips if it cannot be had."""

    def get(name, exporter=catalogue.EXPORTERS[0]):
        try:
            path = catalogue.exported(name, exporter)
        except catalogue.Unavailable as reason:
            pytest.skip(str(reason))
        with np.load(path.with_suffix(".npz")) as inputs:
            return path, dict(inputs)

    return get
