"""`mlpack image`: what it writes, as tar and skopeo read it, and what that does under podman.

Containers have no network but their own loopback, which requests reach through nsenter.
"""

import contextlib
import hashlib
import io
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import kubernetes_validate
import numpy as np
import pytest
import yaml
from harness import DIGITS, HOST_TARGET, MLPACK, ROOT, Mlpack, assert_agree, execute, onnx_runtime
from pages import Page
from registry import Registry
from serving import RUNTIME, json_request, wait_until

# A sanitised runtime is larger, and needs more of a container than an image gives.
pytestmark = pytest.mark.unsanitized

TAG = "registry.example.com/ml/digits:1"
SAMPLE = {"image": np.load(DIGITS / "sample.npy")}
ARCHITECTURE, OTHER_ARCHITECTURE, OTHER_TARGET = {
    "x86-64": ("amd64", "arm64", "aarch64"),
    "aarch64": ("arm64", "amd64", "x86-64"),
}[HOST_TARGET]
EXAMPLES = ROOT / "examples/kubernetes"

# crun fails on hybrid control groups, and podman's default limits are above what a container may set.
CONTAINERS_CONF = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
netns = "none"
[engine]
runtime = "runc"
events_logger = "none"
"""


@pytest.fixture(scope="module")
def image(tmp_path_factory, digits):
    mlpack = Mlpack(tmp_path_factory.mktemp("image"))
    mlpack("image", digits, "-t", TAG, "-o", "digits.tar")
    return mlpack.folder / "digits.tar"


def read_tar(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {one.name: (one, one.isfile() and archive.extractfile(one).read()) for one in archive}


def layers_of(path):
    """Each layer's members. On the way, every blob is held against its digest and size."""
    layout = read_tar(path.read_bytes())

    def blob(descriptor):
        data = layout["blobs/" + descriptor["digest"].replace(":", "/")][1]
        assert descriptor["digest"] == "sha256:" + hashlib.sha256(data).hexdigest()
        assert descriptor["size"] == len(data)
        return data

    (entry,) = json.loads(layout["index.json"][1])["manifests"]
    manifest = json.loads(blob(entry))
    digests = [layer["digest"] for layer in manifest["layers"]]
    assert json.loads(blob(manifest["config"]))["rootfs"]["diff_ids"] == digests
    return [read_tar(blob(layer)) for layer in manifest["layers"]]


class Podman:
    """podman with a store of its own."""

    def __init__(self, folder):
        store = f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/graph"\nrunroot = "{folder}/run"\n'
        (folder / "storage.conf").write_text(store)
        (folder / "containers.conf").write_text(f'{CONTAINERS_CONF}tmp_dir = "{folder}/tmp"\n')
        self.variables = {
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "CONTAINERS_CONF": str(folder / "containers.conf"),
        }

    def __call__(self, *arguments, **options):
        return execute("podman", *arguments, env=os.environ | self.variables, **options)

    def run(self, *arguments, **options):
        return self("run", "--rm", "--pull=never", "--network=none", *arguments, **options)

    @contextlib.contextmanager
    def serving(self, *arguments):
        """A container that is serving. It must then stop on SIGTERM, with 0."""
        name = self("run", "--detach", "--pull=never", "--network=none", *arguments).stdout.strip()
        try:
            pid = self("inspect", "--format", "{{.State.Pid}}", name).stdout.strip()
            assert pid != "0", self("logs", name).stderr
            wait_until(lambda: "serving on" in self("logs", name).stdout)
            yield Container(self, name, pid)
            self("stop", "--time", 100, name)
            assert self("inspect", "--format", "{{.State.ExitCode}}", name).stdout == "0\n"
        finally:
            self("rm", "--force", "--time", 0, name)


class Container:
    def __init__(self, podman, name, pid):
        self.podman, self.name, self.pid = podman, name, pid

    def ask(self, port, path, body=None):
        curl = ["curl", "-sS", "--noproxy", "*", "-w", "\n%{http_code}", f"http://127.0.0.1:{port}{path}"]
        post = ["--data-binary", json.dumps(body)] if body else []
        text, _, status = execute("nsenter", "--net", "-t", self.pid, *curl, *post).stdout.rpartition("\n")
        return int(status), text

    def check_inference(self, port, model="digits"):
        status, text = self.ask(port, f"/v2/models/{model}/infer", json_request(SAMPLE))
        assert status == 200, text
        assert_are_the_scores(json.loads(text)["outputs"][0]["data"])

    def user(self):
        with open(f"/proc/{self.pid}/status") as status:
            return next(line.split()[1:] for line in status if line.startswith("Uid:"))


def assert_are_the_scores(values):
    assert_agree({"scores": np.float32(values).reshape(1, 10)}, onnx_runtime(DIGITS / "digits.onnx", SAMPLE))


@pytest.fixture(scope="module")
def podman(image):
    if os.geteuid() != 0:
        pytest.skip("this machine runs the tests without root, which containers need")
    # podman refuses a long path for its run folder.
    with tempfile.TemporaryDirectory() as folder:
        podman = Podman(Path(folder))
        podman("load", "-i", image)
        yield podman


def test_the_image_holds_the_package_and_a_runtime_and_little_else(image, digits):
    runtime, model = layers_of(image)
    assert list(model) == ["models", "models/digits.mlpk"]
    assert model["models/digits.mlpk"][1] == digits.read_bytes()
    assert runtime["usr/bin/mlpack-runtime"][1] == RUNTIME.read_bytes()
    for name, (member, _) in (runtime | model).items():
        assert (member.uid, member.gid, member.mode & 0o7026) == (0, 0, 0o004), name
        assert not any(word in name.lower() for word in ("llvm", "clang", "curl")), name
    others = [name for name, (member, _) in runtime.items() if member.isfile() and ".so" not in name]
    assert others == ["etc/group", "etc/passwd", "usr/bin/mlpack-runtime"]
    assert image.stat().st_size - digits.stat().st_size <= 25_000_000


@pytest.mark.parametrize("transport", ["oci-archive", "docker-archive"])
def test_skopeo_reads_it(image, digits, transport):
    read = json.loads(execute("skopeo", "inspect", "--config", f"{transport}:{image}").stdout)
    assert (read["os"], read["architecture"]) == ("linux", ARCHITECTURE)
    assert read["config"]["User"] == "65532:65532"
    assert list(read["config"]["ExposedPorts"]) == ["8000/tcp"]
    digest = hashlib.sha256(digits.read_bytes()).hexdigest()
    assert read["config"]["Labels"]["mlpack.package.digest"] == f"sha256:{digest}"


def test_the_same_package_gives_the_same_bytes_from_anywhere(tmp_path, image, digits):
    for program in (MLPACK, MLPACK.with_name("mlpack-compiler"), RUNTIME):
        shutil.copy(program, tmp_path)
    shutil.copy(digits, tmp_path / "renamed")
    (tmp_path / "link").mkdir()
    (tmp_path / "link/mlpack").symlink_to(tmp_path / "mlpack")
    command = [tmp_path / "link/mlpack", "image", "renamed", "-t", TAG, "-o", "again.tar"]
    execute(*command, cwd=tmp_path, env={"TZ": "Asia/Tokyo"}, umask=0o077)
    assert (tmp_path / "again.tar").read_bytes() == image.read_bytes()

    (tmp_path / RUNTIME.name).unlink()
    assert "mlpack-runtime is missing" in execute(*command, cwd=tmp_path, status=1).stderr


def test_what_could_not_run_is_refused(mlpack, digits):
    def refusal(package, *flags, tag=TAG, status=1):
        message = mlpack("image", package, "-t", tag, "-o", "out.tar", *flags, status=status).stderr
        assert not (mlpack.folder / "out.tar").exists()
        return message

    quick = ("--scalar", "--no-vectors")
    foreign = mlpack.build(DIGITS / "digits.onnx", "--target", OTHER_TARGET, "--target", "wasm32", *quick)
    assert f"no code for {ARCHITECTURE}" in refusal(foreign)
    assert "no runtime for the architecture" in refusal(foreign, "--arch", OTHER_ARCHITECTURE)
    assert "no runtime for the architecture" in refusal(digits, "--arch", "riscv64")
    assert "lower-case" in refusal(digits, tag="Digits:1", status=2)
    assert "digest" in refusal(digits, tag="digits@sha256:" + "0" * 64, status=2)
    assert "package itself" in mlpack("image", foreign, "-t", TAG, "-o", foreign, status=1).stderr

    with tarfile.open(digits) as archive:
        offset = archive.getmember("include/digits.h").offset_data
    altered = bytearray(digits.read_bytes())
    altered[offset] ^= 1
    (mlpack.folder / "altered.mlpk").write_bytes(altered)
    assert "include/digits.h" in refusal("altered.mlpk")


def test_the_runtime_lacks_only_the_compiler(digits):
    assert "vector" in execute(RUNTIME, "verify", digits).stdout
    assert "predict(image" in execute(RUNTIME, "inspect", digits).stdout
    assert "the full command" in execute(RUNTIME, "build", DIGITS / "digits.onnx", status=2).stderr


def test_it_serves_by_default_and_not_as_root(podman):
    with podman.serving("--read-only", "--cap-drop=ALL", TAG) as container:
        assert container.user() == ["65532"] * 4
        container.check_inference(8000)


def test_it_can_run_and_verify(podman):
    volume = f"--volume={DIGITS}:/data:ro"
    result = podman.run(volume, TAG, "run", "digits.mlpk", "-i", "/data/sample.npy", "--json")
    assert_are_the_scores(json.loads(result.stdout)["outputs"][0]["values"])
    assert "passed" in podman.run(TAG, "verify", "digits.mlpk").stdout


def test_a_key_is_checked_now_and_at_each_start(mlpack, podman, digits):
    execute("openssl", "genpkey", "-algorithm", "ed25519", "-out", "key", cwd=mlpack.folder)
    execute("openssl", "pkey", "-in", "key", "-pubout", "-out", "pub", cwd=mlpack.folder)
    flags = ("-t", "localhost/signed", "-o", "signed.tar", "--key", "pub")
    assert "sign" in mlpack("image", digits, *flags, status=1).stderr
    mlpack("sign", digits, "--key", "key", "-o", "signed.mlpk")
    mlpack("image", "signed.mlpk", *flags)
    podman("load", "-i", mlpack.folder / "signed.tar")
    with podman.serving("localhost/signed:latest") as container:
        container.check_inference(8000)
    swapped = f"--volume={digits}:/models/digits.mlpk:ro"
    assert "sign" in podman.run(swapped, "localhost/signed:latest", status=1).stderr


# Kubernetes


def documents(name):
    return {one["kind"]: one for one in yaml.safe_load_all((EXAMPLES / name).read_text())}


def pod_of(name):
    if name == "kserve.yaml":
        return {"containers": documents(name)["InferenceService"]["spec"]["predictor"]["containers"]}
    return documents(name)["Deployment"]["spec"]["template"]["spec"]


def test_the_manifests_fit_the_schemas_of_kubernetes_and_each_other():
    kinds = documents("deployment.yaml")
    predictor = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": pod_of("kserve.yaml")}
    for document in [*kinds.values(), predictor]:
        kubernetes_validate.validate(document, kubernetes_validate.latest_version(), strict=True)

    deployment = kinds["Deployment"]
    labels = deployment["spec"]["template"]["metadata"]["labels"]
    assert deployment["spec"]["selector"]["matchLabels"] == labels == kinds["Service"]["spec"]["selector"]
    assert kinds["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert (
        kinds["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    )
    pod = pod_of("deployment.yaml")
    (container,) = pod["containers"]
    assert kinds["Service"]["spec"]["ports"][0]["targetPort"] == container["ports"][0]["name"]
    seconds = [int(container["args"][container["args"].index(f) + 1]) for f in ("--drain-delay", "--timeout")]
    assert sum(seconds) < pod["terminationGracePeriodSeconds"]


@pytest.mark.parametrize("name", ["deployment.yaml", "kserve.yaml"])
def test_the_manifests_containers_serve_within_their_limits(podman, name):
    (spec,) = pod_of(name)["containers"]
    ((port, port_name),) = [(one["containerPort"], one.get("name")) for one in spec["ports"]]
    probes = {kind: probe["httpGet"] for kind, probe in spec.items() if kind.endswith("Probe")}
    limits = spec["resources"]["limits"]
    flags = ["--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    flags += [f"--cpus={limits['cpu']}", f"--memory={limits['memory'].removesuffix('i')}"]
    with podman.serving(*flags, spec["image"], *spec["args"]) as container:
        assert f"with {limits['cpu']} worker" in podman("logs", container.name).stdout
        for probe in probes.values():
            assert probe["port"] in (port, port_name)
            assert container.ask(port, probe["path"])[0] == 200
        assert "mlpk_requests_total" in container.ask(port, "/metrics")[1]
        container.check_inference(port)


def test_the_page(tmp_path, podman):
    environment = {"HOME": tmp_path, "no_proxy": "*"} | podman.variables
    with Registry(tmp_path / "registry") as registry:
        pushed = f"docker://{registry.host}/ml/digits:1"
        replace = {f"docker://{TAG}": f"--dest-tls-verify=false {pushed}"}
        skip = [r"^podman run .* -p ", r"^kubectl"]
        with Page("docs/serving.md", tmp_path, replace=replace, skip=skip, env=environment) as page:
            page.run("Container images")
            assert "65532" in page.sh(f"skopeo inspect --config --tls-verify=false {pushed}")
