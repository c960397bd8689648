"""mlpack-publish, and the action and pipelines that call it, against a registry on loopback."""

import os
import re
import shutil
import string

import onnx
import pytest
import yaml
from c_programs import dense_model, random
from harness import MLPACK, ROOT, Mlpack, assert_agree, execute, onnx_runtime
from pages import Page
from registry import PASSWORD, USER, Registry, client_environment
from tools import conda_program

pytestmark = pytest.mark.unsanitized

ACTION = ".github/actions/mlpack-publish"
QUICKLY = ["--scalar"]
LOGIN = {"MLPK_REGISTRY_USERNAME": USER, "MLPK_REGISTRY_PASSWORD": PASSWORD}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry"), auth="basic", tls=True) as registry:
        yield registry


class Job:
    """A checkout with a model and keys, and a repository of its own."""

    def __init__(self, folder, registry):
        self.folder, self.registry = folder, registry
        self.project = f"{registry.host}/{re.sub('[^a-z0-9]', '', folder.name.lower())}"
        self.repository = f"{self.project}/digits"
        self.environment = client_environment(folder / "home") | {
            "PATH": f"{MLPACK.parent}:{os.environ['PATH']}",
            "SSL_CERT_FILE": str(registry.ca_file),
            "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
            "TMPDIR": str(folder / "home"),
        }
        for private, public in (("key.pem", "public.pem"), ("other.pem", "other-public.pem")):
            execute("openssl", "genpkey", "-algorithm", "ed25519", "-out", private, cwd=folder)
            execute("openssl", "pkey", "-in", private, "-pubout", "-out", public, cwd=folder)
        self.key = (folder / "key.pem").read_text()
        self.train(dense_model(1))

    def train(self, model):
        self.model = model
        onnx.save(model, self.folder / "digits.onnx")

    def run(self, *command, status=0, **variables):
        """Also gives the summary, and requires that no secret and no temporary file is left anywhere."""
        summary = self.folder / "summary.md"
        summary.write_text("")
        done = execute(*command, cwd=self.folder, env=self.environment | variables, status=status)
        done.summary = summary.read_text()
        for secret in (PASSWORD, self.key.splitlines()[1]):
            assert secret not in done.stdout + done.stderr + done.summary
        assert os.listdir(self.folder / "home") == ["config.json"]
        return done

    def publish(self, *flags, status=0, **variables):
        command = ["mlpack-publish", "--repository", self.repository, *flags, "--", "digits.onnx", *QUICKLY]
        return self.run(*command, status=status, **(LOGIN | variables))

    def oras(self, *arguments, **options):
        environment = client_environment(self.folder / "oras", self.registry.login())
        program = conda_program("oras")
        return execute(program, *arguments, *self.registry.flags, cwd=self.folder, env=environment, **options)

    def tags(self):
        return set(self.oras("repo", "tags", self.repository, status=None).stdout.split())

    def assert_published(self, reference, model):
        """By oras, openssl and ONNX Runtime."""
        shutil.rmtree(self.folder / "pulled", ignore_errors=True)
        self.oras("pull", reference, "-o", "pulled")
        [package] = (self.folder / "pulled").iterdir()
        mlpack = Mlpack(self.folder / "pulled")
        check = ["pkeyutl", "-verify", "-rawin", "-in", "manifest.json", "-sigfile", "manifest.sig"]
        execute("openssl", *check, "-pubin", "-inkey", self.folder / "public.pem", cwd=mlpack.unpack(package))
        inputs = {"x": random(0, 2, 8)}
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))
        return mlpack.manifest(package)


@pytest.fixture
def job(tmp_path, registry):
    return Job(tmp_path, registry)


def test_releases(job):
    signed = ["--key", "key.pem", "--public-key", "public.pem"]
    first = job.publish(*signed, "--tag", "1", "--tag=1.0", "-o", "kept.mlpk")
    assert re.fullmatch(rf"{job.repository}@sha256:[0-9a-f]{{64}}\n", first.stdout)
    for words in (
        "**Published** as `1`, `1.0`, `latest`, signed",
        first.stdout,
        "Nothing has been published",
    ):
        assert words in first.summary
    assert "predict(x: f32[2,8]) -> (y: f32[2,5])" in first.summary
    job.assert_published(first.stdout.strip(), job.model)
    assert (job.folder / "kept.mlpk").read_bytes() == next(job.folder.glob("pulled/*.mlpk")).read_bytes()

    job.train(dense_model(2))
    job.publish("--tag", "2", MLPK_SIGNING_KEY=job.key.strip())

    job.train(dense_model(3, columns=6))
    refused = job.publish(*signed, "--tag", "3", status=3)
    assert refused.stdout == ""
    for words in ("**Not published:** the change breaks callers", "f32[2,5]", "f32[2,6]"):
        assert words in refused.summary.split("### Package")[0].replace("\\", "")
    assert job.tags() == {"1", "1.0", "2", "latest"}
    job.assert_published(f"{job.repository}:latest", dense_model(2))

    assert "It breaks callers" in job.publish(*signed, "--allow-breaking").summary
    job.assert_published(f"{job.repository}:latest", job.model)
    job.assert_published(f"{job.repository}:1", dense_model(1))


def test_keys_are_checked_and_can_be_changed(job):
    done = job.publish("--key", "other.pem", "--public-key", "public.pem", status=1)
    assert "**Failed** to check the signature" in done.summary
    assert job.tags() == set()

    job.publish("--key", "other.pem")
    done = job.publish("--key", "key.pem", "--public-key", "public.pem", status=1)
    assert "**Failed** to pull the last package" in done.summary
    job.publish("--key", "key.pem", "--public-key", "public.pem", "--public-key", "other-public.pem")
    job.assert_published(f"{job.repository}:latest", job.model)


def test_an_untested_package_is_not_signed(job):
    command = ["mlpack-publish", "--repository", job.repository, "--key", "key.pem"]
    build = ["--", "digits.onnx", "--no-vectors"]
    assert "no test vector ran" in job.run(*command, *build, status=1, **LOGIN).summary
    assert job.tags() == set()
    job.run(*command, "--allow-untested", *build, **LOGIN)
    assert job.tags() == {"latest"}


def test_a_refused_login_is_not_taken_for_a_first_release(job):
    done = job.publish("--dry-run", status=1, MLPK_REGISTRY_PASSWORD="wrong")
    assert "**Failed** to pull the last package" in done.summary


def test_a_failure_is_in_the_summary(job):
    (job.folder / "digits.onnx").write_text("no model")
    done = job.publish("--unsigned", status=1)
    assert re.search(
        r"\*\*Failed\*\* to build, with exit status 1.\n\n    error: .*digits.onnx", done.summary
    )


def test_dockers_login_another_latest_and_no_signature(job):
    client_environment(job.folder / "home", job.registry.login())
    flags = ["--unsigned", "--latest", "v2", "--tag", "v2", "--ca-file", job.registry.ca_file]
    done = job.publish(*flags, MLPK_REGISTRY_PASSWORD="", SSL_CERT_FILE="")
    assert "**Published** as `v2`, unsigned" in done.summary
    assert job.tags() == {"v2"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "there is no key to sign with"),
        (["--unsigned", "--key", "key.pem"], "contradicts"),
        (["--unsigned", "--tag", "release/1"], "cannot be 'release/1'"),
        (["--unsigned", "--tag"], "--tag has no value"),
        (["--unsigned", "--repository", "localhost:1/digits:1"], "with no tag"),
        (["--target", "c"], "come after --"),
    ],
)
def test_wrong_usage(job, flags, words):
    assert words in job.publish(*flags, status=2, MLPK_SIGNING_KEY="").stderr


# ---- The pipelines. No runner is at hand, so their steps are run here with the variables that one would set.


def expand(text, context):
    text = str(text).lower() if isinstance(text, bool) else text
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], text)


def run_action(job, inputs, status=0):
    action = yaml.safe_load((ROOT / ACTION / "action.yml").read_text())
    assert set(inputs) <= set(action["inputs"])
    context = {
        f"inputs.{name}": inputs.get(name, one.get("default")) for name, one in action["inputs"].items()
    }
    [step] = action["runs"]["steps"]
    assert "${{" not in step["run"]
    variables = {name: expand(text, context) for name, text in step["env"].items()}
    outputs = job.folder / "outputs"
    outputs.write_text("")
    done = job.run(
        "bash", "-eo", "pipefail", "-c", step["run"], status=status, GITHUB_OUTPUT=outputs, **variables
    )
    done.outputs = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
    return done


def test_the_github_workflow(job):
    context = {
        "vars.MODEL_REPOSITORY": job.repository,
        "vars.REGISTRY_USERNAME": USER,
        "secrets.REGISTRY_PASSWORD": PASSWORD,
        "secrets.SIGNING_KEY": job.key,
        "github.ref_name": "v1.0",
    }
    steps = yaml.safe_load((ROOT / "examples/ci/github.yml").read_text())["jobs"]["model"]["steps"]
    compare, publish = (
        {name: expand(text, context) for name, text in step["with"].items()}
        for step in steps
        if step["uses"] == f"./{ACTION}"
    )
    done = run_action(job, compare)
    assert "a dry run" in done.summary
    assert (done.outputs, job.tags()) == ({"reference": ""}, set())

    done = run_action(job, publish)
    manifest = job.assert_published(done.outputs["reference"], job.model)
    assert [target["name"] for target in manifest["targets"]] == ["x86-64", "cortex-m4"]
    assert job.tags() == {"v1.0", "latest"}

    job.train(dense_model(1, rows=3))
    assert "breaks callers" in run_action(job, compare, status=3).summary


def test_the_actions_inputs_stay_text(job):
    name = "my $(touch ran) *.onnx"
    onnx.save(job.model, job.folder / name)
    inputs = {
        "models": f"{name}\ndigits.onnx\n",
        "build-flags": "--name net --scalar\n--shape 'x=2x8'",
        "repository": job.repository,
        "tags": "a\nb c",
        "unsigned": "true",
        "output": "the package.mlpk",
        "username": USER,
        "password": PASSWORD,
    }
    run_action(job, inputs)
    manifest = Mlpack(job.folder).manifest("the package.mlpk")
    assert {function["name"] for function in manifest["functions"]} == {name.removesuffix(".onnx"), "digits"}
    assert job.tags() == {"a", "b", "c", "latest"}
    assert not (job.folder / "ran").exists()
    assert "dry-run takes true or false" in run_action(job, inputs | {"dry-run": "yes"}, status=2).stdout


def test_the_gitlab_pipeline(job):
    pipeline = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())
    given = {
        "CI_REGISTRY_IMAGE": job.project,
        "CI_REGISTRY_USER": USER,
        "CI_REGISTRY_PASSWORD": PASSWORD,
        "CI_COMMIT_TAG": "v1.0",
        "SIGNING_KEY": str(job.folder / "key.pem"),
        "GITHUB_STEP_SUMMARY": "",
    }
    for name, words, tags in (
        ("compare", "a dry run", set()),
        ("publish", "**Published**", {"v1.0", "latest"}),
    ):
        one = pipeline[pipeline[name]["extends"]] | pipeline[name]
        variables = {key: string.Template(text).substitute(given) for key, text in one["variables"].items()}
        assert words in job.run("sh", "-ec", "\n".join(one["script"]), **given, **variables).summary
        assert job.tags() == tags
    job.assert_published(f"{job.repository}:v1.0", job.model)


def test_actionlint_and_shellcheck_find_nothing(tmp_path):
    shutil.copytree(ROOT / ACTION, tmp_path / ACTION)
    (tmp_path / ".git").mkdir()
    workflow = tmp_path / ".github/workflows/model.yml"
    workflow.parent.mkdir()
    text = (ROOT / "examples/ci/github.yml").read_text()
    workflow.write_text(text)
    shutil.copy(ROOT / ".github/workflows/ci.yml", workflow.parent)
    # GitHub has had that key since May 2026, which is after this actionlint.
    execute(conda_program("actionlint"), "-ignore", 'unexpected key "queue"', cwd=tmp_path)
    # It does hold the workflow against the action.
    workflow.write_text(text.replace("dry-run:", "dry-rum:"))
    assert "dry-rum" in execute(conda_program("actionlint"), cwd=tmp_path, status=1).stdout

    [step] = yaml.safe_load((ROOT / ACTION / "action.yml").read_text())["runs"]["steps"]
    execute("shellcheck", "--shell=bash", "-", ROOT / "scripts/publish", input=step["run"])


def test_the_page(job):
    files = {"digits.onnx": ROOT / "examples/digits/digits.onnx"}
    replace = {"registry.example.com/models": job.project}
    env = job.environment | LOGIN
    with Page("docs/publishing.md", job.folder, files=files, replace=replace, env=env) as page:
        assert f"{job.repository}@sha256:" in page.run("From CI")
    assert job.tags() == {"1.4", "latest"}
