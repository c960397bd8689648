"""mlpack_aot: loading, keys, threads, state, forks and pickles."""

import copy
import gc
import os
import pickle
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlpack_aot
import numpy as np
import pytest
from harness import DIGITS, Mlpack, assert_agree, execute, make_model, onnx_runtime
from python_models import COUNTER, COUNTER_FLAGS, QUICK, python

pytestmark = pytest.mark.unsanitized  # the interpreter is not built with the sanitisers

SAMPLE = np.load(DIGITS / "sample.npy")
WEIGHTS = np.random.default_rng(0).standard_normal((256, 256), np.float32) / 16
# The first product lies in the workspace, so calls that shared one would spoil each other's.
LAYERS = make_model(
    "g (float[256,256] x) => (float[256,256] y) { h = MatMul(x, w)\n r = Relu(h)\n y = MatMul(r, w) }",
    {"w": WEIGHTS},
)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A function with state, and one without."""
    mlpack = Mlpack(tmp_path_factory.mktemp("mixed"))
    models = mlpack.save(COUNTER, "add"), mlpack.save(LAYERS, "layers")
    mlpack("build", *models, "--name", "mixed", *COUNTER_FLAGS, *QUICK)
    return mlpack.folder / "mixed.mlpk"


@pytest.fixture(scope="module")
def scores():
    return onnx_runtime(DIGITS / "digits.onnx", {"image": SAMPLE})


def assert_classifies(module, scores):
    assert_agree(module["predict"].run({"image": SAMPLE}), scores, 1e-5)


def total(module, amount=0):
    return module["add"]([amount]).item()


def with_changed_weights(package, path):
    content = bytearray(package.read_bytes())
    content[mlpack_aot.read_manifest(package).targets[0].weights.offset] ^= 1
    path.write_bytes(content)
    return path


def test_from_a_path_bytes_a_pipe_or_a_library(mlpack, digits, scores):
    accented = shutil.copy(digits, mlpack.folder / "chiffres à lire.mlpk")
    mlpack("extract", digits, "-C", "unpacked", "--shared")
    [library] = mlpack.folder.glob("unpacked/**/libdigits.so")
    for source in (digits, str(accented), digits.read_bytes(), memoryview(digits.read_bytes()), library):
        assert_classifies(pickle.loads(pickle.dumps(mlpack_aot.load(source))), scores)
    assert mlpack_aot.load(library, name="digits").manifest.target

    os.mkfifo(pipe := mlpack.folder / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, digits.read_bytes())
        assert_classifies(mlpack_aot.load(pipe), scores)

    content = bytearray(digits.read_bytes())
    module = mlpack_aot.load(content)
    content[:] = bytes(len(content))
    assert_classifies(module, scores)


def test_files_that_cannot_be_loaded(mlpack, digits):
    (empty := mlpack.folder / "empty.mlpk").touch()
    (short := mlpack.folder / "short.mlpk").write_bytes(digits.read_bytes()[:20000])
    for path, kind in [
        (mlpack.folder / "absent.mlpk", FileNotFoundError),
        (mlpack.folder, mlpack_aot.FileError),
        (empty, mlpack_aot.PackageError),
        (short, mlpack_aot.PackageError),
        (with_changed_weights(digits, mlpack.folder / "changed.mlpk"), mlpack_aot.PackageError),
    ]:
        with pytest.raises(kind) as caught:
            mlpack_aot.load(path)
        assert mlpack("run", path, status=1).stderr == f"error: {caught.value}\n"
    for source in (b"", DIGITS / "digits.onnx"):
        with pytest.raises(mlpack_aot.PackageError):
            mlpack_aot.load(source)
    for source in (None, 0, "a\0b"):
        with pytest.raises(mlpack_aot.ArgumentError):
            mlpack_aot.load(source)
    for threads in (0, -1, 1.5, 2**32 + 1, 100_000):
        with pytest.raises(mlpack_aot.ArgumentError, match="threads"):
            mlpack_aot.load(digits, threads=threads)


def test_a_package_for_another_machine_is_listed_but_not_loaded(mlpack):
    package = mlpack.build(COUNTER, "--target", "cortex-m4", "--no-vectors")
    assert [target.name for target in mlpack_aot.read_manifest(package).targets] == ["cortex-m4"]
    with pytest.raises(mlpack_aot.PackageError, match="cortex-m4"):
        mlpack_aot.load(package)


def test_trusted_weights_are_not_checked(digits, tmp_path):
    changed = with_changed_weights(digits, tmp_path / "changed.mlpk")
    assert list(pickle.loads(pickle.dumps(mlpack_aot.load(changed, trust_weights=True)))) == ["predict"]


def test_keys(mlpack, digits, scores):
    for name in ("ours", "theirs"):
        execute("openssl", "genpkey", "-algorithm", "ed25519", "-out", f"{name}.pem", cwd=mlpack.folder)
        execute("openssl", "pkey", "-in", f"{name}.pem", "-pubout", "-out", f"{name}.pub", cwd=mlpack.folder)
    ours, theirs, signed = (mlpack.folder / name for name in ("ours.pub", "theirs.pub", "signed.mlpk"))
    mlpack("sign", digits, "--key", "ours.pem", "-o", signed)
    text = ours.read_text()
    saved = [text.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8", "utf-8-sig")]
    for key in (ours, str(ours), text, theirs.read_text() + text, *saved):
        assert_classifies(mlpack_aot.load(signed, key=key), scores)

    for package, options, kind, message in [
        (signed, {"key": theirs}, mlpack_aot.PackageError, "sign"),
        (digits, {"key": ours}, mlpack_aot.PackageError, "is not signed"),
        (digits.read_bytes(), {"key": ours}, mlpack_aot.PackageError, "is not signed"),
        (signed, {"key": ours, "trust_weights": True}, mlpack_aot.ArgumentError, "trusting the weights"),
        (signed, {"key": mlpack.folder / "ours.pem"}, mlpack_aot.ArgumentError, "private key"),
        (signed, {"key": "absent.pub"}, FileNotFoundError, "absent.pub"),
        (digits, {"key": b""}, mlpack_aot.ArgumentError, "key"),
        (digits, {"key": ""}, mlpack_aot.FileError, "key"),
    ]:
        with pytest.raises(kind, match=message):
            mlpack_aot.load(package, **options)

    pickled = pickle.dumps(mlpack_aot.load(signed, key=ours))
    assert_classifies(pickle.loads(pickled), scores)
    with pytest.raises(mlpack_aot.PackageError, match="sign"):
        pickle.loads(pickled.replace(ours.read_bytes(), theirs.read_bytes()))


@pytest.mark.parametrize("threads", [1, 2])
def test_calls_from_many_threads(mixed, threads):
    layers = mlpack_aot.load(mixed, threads=threads)["layers"]
    inputs = [np.random.default_rng(seed).standard_normal((256, 256), np.float32) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(layers, inputs * 20))
    for x, result in zip(inputs, results, strict=False):
        assert_agree({"y": result}, {"y": np.maximum(x @ WEIGHTS, 0) @ WEIGHTS}, 1e-5)
    assert all(np.array_equal(result, results[i % 6]) for i, result in enumerate(results))


def test_each_thread_gets_its_own_message(digits):
    predict = mlpack_aot.load(digits)["predict"]

    def fail(width):
        with pytest.raises(mlpack_aot.ShapeError, match=rf"but is f32\[1,{width}\]"):
            predict(np.zeros((1, width), np.float32))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fail, list(range(60)) * 5))


def test_a_call_releases_the_gil(mixed):
    """The interpreter is told never to switch by itself, so the other thread can run only within a call."""
    layers, x = mlpack_aot.load(mixed)["layers"], np.ones((256, 256), np.float32)
    layers(x)
    gate, ran = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        gate.release()
        for _ in range(2000):
            if not ran:
                layers(x)
        ran_meanwhile = bool(ran)
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


def test_state_belongs_to_the_module(mixed):
    module = mlpack_aot.load(mixed)
    assert (module["add"].has_state, module["layers"].has_state) == (True, False)
    assert "kept: int64[1]" in module["add"].__doc__
    assert [total(module, 2), total(module, 3)] == [2, 5]
    with pytest.raises(mlpack_aot.ShapeError):
        module["add"]([1, 1])
    other = module.fresh()
    assert [total(other, 100), total(module)] == [100, 5]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(total, module, 1).result() == 6
        pool.submit(module.reset).result()
    assert [total(module), total(other)] == [0, 100]


def test_calls_with_state_take_turns(mlpack):
    # A counter with a long product between reading its state and writing it.
    model = make_model(
        "g (float[1] x, float[512,256] kept) => (float y, float[512,256] next)"
        "{ sum = Add(kept, x)\n next = MatMul(sum, w)\n y = ReduceMax<keepdims=0>(next) }",
        {"w": np.full((256, 256), 1 / 256, np.float32)},
    )
    count = mlpack_aot.load(mlpack.build(model, *COUNTER_FLAGS, *QUICK))["predict"]
    with ThreadPoolExecutor(4) as pool:
        assert sorted(map(float, pool.map(count, [[1]] * 200))) == list(range(1, 201))


def test_growing_state_asks_for_a_reset(mlpack):
    model = make_model(
        "g (float[1] x, float[past] kept) => (float[all] y, float[all] next)"
        "{ next = Concat<axis=0>(kept, x)\n y = Identity(next) }"
    )
    module = mlpack_aot.load(mlpack.build(model, "--dim", "past=0..2", *COUNTER_FLAGS, *QUICK))
    assert [module.predict([value]).tolist() for value in (1, 2, 3)] == [[1], [1, 2], [1, 2, 3]]
    with pytest.raises(mlpack_aot.StateError, match="reset"):
        module.predict([4])
    module.reset()
    assert module.predict([5]).tolist() == [5]


def test_a_pickle_works_in_another_process_without_the_file(digits, scores, tmp_path):
    path = shutil.copy(digits, tmp_path / "gone.mlpk")
    module = mlpack_aot.load(path, threads=2)
    os.unlink(path)
    pickled = pickle.dumps((module, module["predict"]))
    assert len(pickled) < 1.1 * digits.stat().st_size
    (tmp_path / "module.pickle").write_bytes(pickled)
    program = """
        import pickle
        module, predict = pickle.load(open("module.pickle", "rb"))
        image = np.load(sys.argv[1])
        np.savez("results", module=module["predict"](image), function=predict(image))
    """
    python(program, DIGITS / "sample.npy", folder=tmp_path)
    with np.load(tmp_path / "results.npz") as results:
        assert_agree(dict(results), dict.fromkeys(["module", "function"], scores["scores"]), 1e-5)


def test_a_pickle_holds_the_package_that_was_loaded(digits, mixed, scores, tmp_path):
    path = Path(shutil.copy(digits, tmp_path / "model.mlpk"))
    module = mlpack_aot.load(path)
    Path(shutil.copy(mixed, tmp_path / "new")).replace(path)
    assert_classifies(module, scores)
    assert_classifies(pickle.loads(pickle.dumps(module)), scores)


def test_a_file_that_is_replaced_while_it_is_being_loaded(digits, mixed, tmp_path, monkeypatch):
    path = Path(shutil.copy(digits, tmp_path / "model.mlpk"))
    library = mlpack_aot._loader.library()

    def replace_and_open(*arguments, mlpk_open=library.mlpk_open):
        Path(shutil.copy(mixed, tmp_path / "new")).replace(path)
        return mlpk_open(*arguments)

    monkeypatch.setattr(library, "mlpk_open", replace_and_open)
    module = mlpack_aot.load(path)
    assert list(module) == list(pickle.loads(pickle.dumps(module)))


def test_state_is_not_lost_silently_in_a_pickle(mixed):
    module = mlpack_aot.load(mixed)
    module["layers"](np.ones((256, 256), np.float32))
    with pytest.raises(mlpack_aot.ShapeError):
        module["add"]([1, 1])
    twin, add = pickle.loads(pickle.dumps((module, module["add"])))
    assert [add([2]).item(), total(twin, 1), total(module, 7)] == [2, 3, 7]
    for duplicate in (pickle.dumps, copy.deepcopy):
        with pytest.raises(mlpack_aot.StateError, match="reset"):
            duplicate(module)
    assert total(copy.deepcopy(module.fresh())) == 0
    module.reset()
    assert total(copy.deepcopy(module)) == 0


@pytest.mark.parametrize(
    ("threads", "expected"), [(1, "6"), (2, "the state of mixed did not survive the fork")]
)
def test_after_a_fork(mixed, threads, expected):
    program = """
        import os
        module = mlpack_aot.load(sys.argv[1], threads=int(sys.argv[2]))
        x = np.ones((256, 256), np.float32)
        module.add([5])
        before = module.layers(x)
        if os.fork() == 0:
            try:
                print(module.add([1]).item())
            except mlpack_aot.StateError as error:
                print(str(error).splitlines()[0])
            module.reset()
            print(module.add([2]).item(), np.array_equal(module.layers(x), before))
            module.close()
            sys.exit()
        print(os.wait()[1], module.add([10]).item())
    """
    assert python(program, mixed, threads).splitlines() == [expected, "2 True", "0 15"]


def test_closing_while_other_threads_call(mixed):
    module = mlpack_aot.load(mixed.read_bytes())
    layers, x = module["layers"], np.ones((256, 256), np.float32)
    expected, calling = layers(x), threading.Semaphore(0)

    def call_until_closed():
        with pytest.raises(mlpack_aot.StateError, match="closed"):
            for _ in range(100_000):
                calling.release()
                assert np.array_equal(layers(x), expected)

    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(call_until_closed) for _ in range(3)]
        with module:
            for _ in range(20):
                calling.acquire()
    for caller in callers:
        caller.result()
    for use in (module.reset, module.fresh, lambda: total(module), lambda: pickle.dumps(module)):
        with pytest.raises(mlpack_aot.StateError, match="closed"):
            use()
    module.close()


def test_exiting_while_a_daemon_thread_calls(mixed):
    program = """
        import threading
        layers, called = mlpack_aot.load(sys.argv[1], threads=2)["layers"], threading.Event()
        def call_for_ever():
            while True:
                layers(np.ones((256, 256), np.float32))
                called.set()
        threading.Thread(target=call_for_ever, daemon=True).start()
        print(called.wait())
    """
    assert python(program, mixed) == "True\n"


def test_a_function_outlives_its_module_and_then_everything_is_freed(mixed):
    def held():
        mappings = [line for line in Path("/proc/self/maps").read_text().splitlines() if "mlpk" in line]
        return len(os.listdir("/proc/self/fd")), len(mappings)

    mlpack_aot.load(mixed)
    gc.collect()
    gc.disable()
    try:
        before = held()
        for _ in range(50):
            add = mlpack_aot.load(mixed, threads=2)["add"]
            assert add([1]) == 1 and held() > before
        del add
        assert held() == before
        with mlpack_aot.load(mixed) as module:
            total(module)
        assert held() == before
    finally:
        gc.enable()


def test_linked_packages(mlpack, digits, scores):
    counter = mlpack.build(COUNTER, *COUNTER_FLAGS, "--no-vectors", name="counter", every_variant=True)
    mlpack(
        "build", mlpack.save(COUNTER, "left"), mlpack.save(COUNTER, "right"), "--name", "sums", "--no-vectors"
    )
    mlpack("link", digits, counter, "sums.mlpk", "-o", "all.mlpk")
    module = mlpack_aot.load(mlpack.folder / "all.mlpk")
    assert sorted(module) == ["counter.predict", "digits.predict", "sums.left", "sums.right"]
    assert_agree(module["digits.predict"].run({"image": SAMPLE}), scores, 1e-5)
    assert module["left"] is module.left is module["sums.left"] and "left" in module
    assert module.left([2], [3]).y == 5
    assert [module["counter.predict"]([2]).item() for _ in range(2)] == [2, 4]
    assert "predict" not in module
    with pytest.raises(KeyError, match=r"(?s)(?=.*counter\.predict)(?=.*digits\.predict)"):
        module["predict"]


def test_imports_need_linking_and_their_state_counts(mlpack):
    counter = mlpack.build(COUNTER, *COUNTER_FLAGS, *QUICK, name="counter")
    (mlpack.folder / "mlpack.yaml").write_text(
        "name: app\nimports:\n  counter.predict: {from: counter.mlpk}\n"
        "functions:\n  step:\n    pipeline:\n      - {call: counter.predict}\n"
    )
    app = mlpack_aot.build(mlpack.folder / "mlpack.yaml", mlpack.folder / "app.mlpk", flags=QUICK)
    with pytest.raises(mlpack_aot.UnresolvedImportError, match=r"counter\.predict"):
        mlpack_aot.load(app)["step"]([1])

    mlpack("link", app, counter, "-o", "whole.mlpk")
    module = mlpack_aot.load(mlpack.folder / "whole.mlpk")
    with ThreadPoolExecutor(4) as pool:
        assert sorted(result.item() for result in pool.map(module["step"], [[1]] * 500)) == list(
            range(1, 501)
        )
    module.reset()
    assert module["step"]([3]) == 3


def test_a_failure_in_the_packages_own_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("half.c").write_text("int half(const int* x, int* y) { *y = *x / 2; return *x % 2; }\n")
    Path("mlpack.yaml").write_text(
        "name: halves\nfunctions:\n"
        '  half: {c: {sources: [half.c], symbol: half}, signature: "(x: i32[1]) -> (y: i32[1])"}\n'
    )
    package = mlpack_aot.build("mlpack.yaml", flags=QUICK)
    half = mlpack_aot.load(package)["half"]
    assert (package.name, half([6]).tolist()) == ("halves.mlpk", [3])
    with pytest.raises(mlpack_aot.ExternError):
        half([7])
