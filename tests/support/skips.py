"""A pytest plugin that says when a test may be left out.

`--full` adds the slow tests. With MLPK_STRICT set, as in CI, a test that skips for want of a tool, a model or
anything else that can be installed fails. A skip stays one only if its reason starts with MACHINE."""

import os

import pytest

MACHINE = "this machine "  # for its processor, kernel or user


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests that are marked as full")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def judged(report):
    if report.skipped and os.environ.get("MLPK_STRICT"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(MACHINE):
            report.outcome, report.longrepr = "failed", f"MLPK_STRICT allows no skip for this: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return judged((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return judged((yield))
