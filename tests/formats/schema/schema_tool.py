"""Runs mlpk-schema on schemas that the tests write, and loads what it generates."""

import importlib
import json
import shutil
import sys
from pathlib import Path

from harness import BUILD, ROOT, execute

TOOL = BUILD / "bin/mlpk-schema"
PYTHON = ROOT / "runtime/python"
SAMPLE = Path(__file__).parent / "sample"


class Project:
    """A folder with a project file and one module, m.yaml."""

    def __init__(self, folder, declarations, settings=""):
        self.folder = folder
        (folder / "project.yaml").write_text(f"modules: [m]\n{settings}")
        self.declare(declarations)

    def declare(self, declarations):
        """One declaration a line, from line 3 on."""
        lines = "".join(f"- {{{line}}}\n" for line in declarations)
        (self.folder / "m.yaml").write_text(f"doc: A module.\ndeclarations:\n{lines}")

    def __call__(self, *arguments, status=0):
        return execute(TOOL, *arguments, "project.yaml", cwd=self.folder, status=status)


def ir_of(project_file):
    """The declarations by name."""
    ir = json.loads(execute(TOOL, "--ir", project_file).stdout)
    return {declaration["name"]: declaration for declaration in ir["declarations"]}


def generate_sample(folder):
    """Gives the folder of the sample schema's outputs, which is also a Python package."""
    shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)
    execute(TOOL, folder / "project.yaml")
    shutil.copy(PYTHON / "mlpack_aot/_record.py", folder / "sample")
    (folder / "sample/__init__.py").touch()
    return folder / "sample"


def import_from(folder, name):
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.pop(0)
