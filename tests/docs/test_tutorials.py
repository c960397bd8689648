"""Runs the tutorials as they are written, with the real tools and the real model."""

import os

import pytest
from harness import HOST_TARGET, MLPACK
from hub import hub_files
from pages import Page
from tools import torch_python

HOST = {"x86-64": HOST_TARGET}

pytestmark = pytest.mark.unsanitized


def with_pytorch():
    return {"PATH": f"{MLPACK.parent}:{torch_python().parent}:{os.environ['PATH']}"}


def test_pytorch_to_c(tmp_path):
    with Page("docs/tutorials/pytorch-to-c.md", tmp_path, replace=HOST, env=with_pytorch()) as page:
        assert page.run().split()[-5:] == list("01234")


def test_hub_to_text(tmp_path):
    hub_files("HuggingFaceTB/SmolLM2-135M-Instruct", "config.json")
    with Page("docs/tutorials/hub-to-text.md", tmp_path, replace=HOST, env=with_pytorch()) as page:
        assert "Madrid" in page.run()


def test_float_to_firmware(tmp_path):
    with Page("docs/tutorials/float-to-firmware.md", tmp_path, replace=HOST) as page:
        assert page.run().endswith("7")
