"""Runs docs/publishing.md. test_publish.py runs its part on CI."""

import pytest
from c_programs import dense_model
from harness import DIGITS
from pages import Page
from registry import Registry, client_environment
from tools import conda_program

CHECK = "Checking with OpenSSL alone"


def test_the_page(tmp_path):
    folder = tmp_path / "page"
    files = {name: DIGITS / name for name in ("digits.onnx", "sample.npy")}
    with Registry(tmp_path / "registry", auth="basic", tls=True) as registry:
        env = client_environment(tmp_path / "docker", registry.login())
        with Page(
            "docs/publishing.md",
            folder,
            files=files | {"scores.onnx": dense_model(0, rows="batch")},
            replace={"registry.example": registry.host, "\noras ": f"\n{conda_program('oras')} "},
            vary=[r"key [0-9a-f]{16}"],
            env={"DOCKER_CONFIG": env["DOCKER_CONFIG"], "SSL_CERT_FILE": registry.ca_file},
        ) as page:
            page.run("Signing", "Comparing versions", "Registries")
            for name in ("fetched.mlpk", "from-oras/digits.mlpk"):
                assert (folder / name).read_bytes() == (folder / "digits.mlpk").read_bytes()

            # The check with OpenSSL fails for a changed manifest, a changed member and a further one.
            page.sh("mv digits.mlpk good.mlpk")
            for name, step in [("manifest.json", "pkeyutl"), ("include/digits.h", "awk"), ("more", "awk")]:
                page.sh(f"cd {folder} && rm -rf unpacked bad && mkdir bad && tar xf good.mlpk -C bad")
                page.sh(f"echo >>bad/{name} && tar cf digits.mlpk -C bad .")
                with pytest.raises(AssertionError, match=f"(?s){step}.*exited with 1"):
                    page.run(CHECK)
