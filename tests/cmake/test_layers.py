"""The check that the target `layers` runs, on small trees."""

import pytest
from harness import ROOT, execute

LAYERS = "formats|packager/ir,formats|packager/plan,packager/ir,formats|packager,packager/plan"


@pytest.mark.parametrize(
    ("file", "header", "allowed"),
    [
        ("packager/plan/a.cpp", "packager/ir/b.h", True),
        ("packager/ir/deep/a.h", "formats/value/b.h", True),
        ("packager/ir/a.cpp", "packager/plan/b.h", False),
        ("packager/ir/a.h", "packager/compile.h", False),
        ("formats/value/a.h", "packager/ir/b.h", False),
        ("packager/ir/a.cpp", "../plan/b.h", False),
        ("runtime/new/a.c", "formats/b.h", False),
    ],
)
def test_an_include(tmp_path, file, header, allowed):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include <vector>\n#include "{header}"\n')
    script = ROOT / "cmake/CheckLayers.cmake"
    done = execute("cmake", f"-DROOT={tmp_path}", f"-DLAYERS={LAYERS}", "-P", script, status=int(not allowed))
    assert (f"{file} includes {header}" in " ".join(done.stderr.split())) != allowed
