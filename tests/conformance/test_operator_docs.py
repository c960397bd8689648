"""docs/operators.md is what the importer's tables give, and those cover what ONNX defines."""

import re

import onnx.defs
from harness import BUILD, ROOT, execute

PAGE = ROOT / "docs/operators.md"


def test_the_page_is_current():
    generated = execute(BUILD / "bin/mlpk_operator_docs").stdout
    assert PAGE.read_text() == generated, "run: build/bin/mlpk_operator_docs > docs/operators.md"


def test_every_standard_operator_is_there_at_every_opset_from_7():
    tables, refused = PAGE.read_text().split("## Refused")
    covered = set()
    for name, first, last in re.findall(r"^\| (\w+) \|  \| (\d+)(?: to (\d+))? \|", tables, re.MULTILINE):
        covered |= {(name, opset) for opset in range(int(first), int(last or first) + 1)}
    missing = set()
    for name in {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}:
        for opset in range(7, onnx.defs.onnx_opset_version() + 1):
            defined = onnx.defs.has(name, opset) and not onnx.defs.get_schema(name, opset).deprecated
            if defined and (name, opset) not in covered and not re.search(rf"\b{name}\b", refused):
                missing.add((name, opset))
    assert not missing
