"""mlpack_aot: the mapping, signatures, what a call takes and gives, and its errors."""

import array
import collections.abc
import ctypes
import inspect
import pickle
import pydoc
import sys
import tempfile
import tracemalloc

import array_api_strict
import ml_dtypes
import mlpack_aot
import numpy as np
import pytest
from harness import DIGITS, Mlpack, assert_agree, make_model, onnx_runtime
from mlpack_aot import _abi
from onnx import TensorProto, helper
from python_models import QUICK, python

pytestmark = pytest.mark.unsanitized  # the interpreter is not built with the sanitisers

SAMPLE = np.load(DIGITS / "sample.npy")
LONGEST = 1 << 20
ODD_INPUTS = ["input.1", "input_1", "class", "self", "0", "ﬁn", 'a"\x1b[2J\n']
ODD_OUTPUTS = ["out:0", "count", "keys"]
PLAIN_TYPES = ["bool", "float16", "float32", "float64"]
PLAIN_TYPES += [f"{family}{bits}" for family in ("int", "uint") for bits in (8, 16, 32, 64)]
SMALL_TYPES = ["bfloat16", "float4_e2m1fn", "int4", "uint4"]
SMALL_TYPES += [f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")]


def graph_model(nodes, inputs, outputs, opset=17):
    """Ports are (name, element type, shape)."""
    ports = [[helper.make_tensor_value_info(*port) for port in side] for side in (inputs, outputs)]
    graph = helper.make_graph(nodes, "g", *ports)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def odd_names():
    nodes = [
        helper.make_node("Concat", ODD_INPUTS, [ODD_OUTPUTS[0]], axis=0),
        helper.make_node("Neg", ODD_INPUTS[:1], [ODD_OUTPUTS[1]]),
        helper.make_node("Neg", ODD_INPUTS[1:2], [ODD_OUTPUTS[2]]),
    ]
    inputs = [(name, TensorProto.FLOAT, [1]) for name in ODD_INPUTS]
    return graph_model(nodes, inputs, [(name, TensorProto.FLOAT, None) for name in ODD_OUTPUTS])


def casts(names):
    """Each type goes to float32, and float32 goes to each."""
    types = {name: helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in names}
    nodes = [helper.make_node("Cast", [name], [f"from_{name}"], to=TensorProto.FLOAT) for name in names]
    nodes += [helper.make_node("Cast", ["x"], [f"to_{name}"], to=types[name]) for name in names]
    inputs = [("x", TensorProto.FLOAT, [4]), *((name, types[name], [4]) for name in names)]
    outputs = [(f"from_{name}", TensorProto.FLOAT, [4]) for name in names]
    return graph_model(nodes, inputs, outputs + [(f"to_{name}", types[name], [4]) for name in names], 23)


MODELS = {
    "arithmetic": make_model(
        "g (float[n,3] a, float[n,3] b) => (float[n,3] sum, float[n,3] difference)"
        "{ sum = Add(a, b)\n difference = Sub(a, b) }"
    ),
    "largest": make_model("g (float[long] x) => (float y) { y = ReduceMax<keepdims=0>(x) }"),
    "widen": make_model(
        "g (bfloat16[long] x) => (float y) { w = Cast<to=1>(x)\n y = ReduceMax<keepdims=0>(w) }"
    ),
    "positions": make_model("g (float[n,3] x) => (int64[2,count] y) { y = NonZero(x) }"),
    "pick": make_model("g (float[4] x, int32 at) => (float y) { y = Gather(x, at) }"),
    "constant": make_model("g () => (float[2] y) { y = Identity(w) }", {"w": np.float32([3, 4])}),
    "odd": odd_names(),
    "plain": casts(PLAIN_TYPES),
    "small": casts(SMALL_TYPES),
}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    mlpack = Mlpack(tmp_path_factory.mktemp("python"))
    paths = [mlpack.save(model, name) for name, model in MODELS.items()]
    mlpack("build", *paths, "--name", "zoo", "--dim", "n=0..6", "--dim", f"long=1..{LONGEST}", *QUICK)
    return mlpack.folder / "zoo.mlpk"


@pytest.fixture(scope="module")
def zoo(package):
    return mlpack_aot.load(package)


def rows(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 3), np.float32)


def refusal(kind, function, /, *inputs, **named):
    with pytest.raises(kind) as caught:
        function(*inputs, **named)
    assert isinstance(caught.value, mlpack_aot.Error)
    return str(caught.value)


def peak_bytes(function, value):
    """NumPy reports its arrays to tracemalloc."""
    function(value)
    tracemalloc.start()
    try:
        function(value)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class Producer:
    """Speaks only DLPack. `changes` are made to NumPy's DLTensor, to give what NumPy itself cannot."""

    def __init__(self, values, legacy=False, flags=0, **changes):
        self.values, self.legacy, self.flags, self.changes = values, legacy, flags, changes

    def __dlpack_device__(self):
        return self.changes.get("device_type", 1), 0

    def __dlpack__(self, stream=None, **options):
        if self.legacy and options:
            raise TypeError("unexpected keyword argument")
        capsule = self.values.__dlpack__(**options)
        versioned = options.get("max_version") is not None
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(
            capsule, b"dltensor_versioned" if versioned else b"dltensor"
        )
        tensor = _abi.mlpk_tensor.from_address(address + 32 * versioned)
        for field, value in self.changes.items():
            setattr(tensor, field, value)
        if versioned:
            ctypes.c_uint64.from_address(address + 24).value |= self.flags
        return capsule


def as_bfloat16(values, **options):
    return Producer(values.view(np.uint16), dtype=_abi.mlpk_dtype(4, 16, 1), **options)


def test_the_digit_example_agrees_with_onnx_runtime(digits):
    predict = mlpack_aot.load(digits)["predict"]
    expected = onnx_runtime(DIGITS / "digits.onnx", {"image": SAMPLE})
    assert_agree({"scores": predict(SAMPLE)}, expected, 1e-5)
    assert_agree({"scores": predict(image=SAMPLE)}, expected, 1e-5)
    assert_agree(predict.run({"image": SAMPLE}), expected, 1e-5)


def test_a_module_is_a_mapping(zoo):
    assert isinstance(zoo, collections.abc.Mapping)
    assert (list(zoo.keys()), len(zoo), zoo.name) == (list(MODELS), len(MODELS), "zoo")
    assert [function.name for function in zoo.values()] == list(MODELS)
    assert "pick" in zoo and zoo["pick"] is zoo.pick is zoo.get("pick") and "pick" in dir(zoo)
    for absent in ("pic", "", "pick\0", "\ud800", None, 0):
        assert absent not in zoo and zoo.get(absent) is None
    assert zoo in {zoo} and zoo != zoo.fresh()
    assert [function.name for function in zoo.manifest.functions] == list(MODELS)
    assert zoo.variant == zoo.manifest.targets[0].variants[0].name


def test_a_wrong_name_has_the_commands_own_message(mlpack, digits):
    module = mlpack_aot.load(digits)
    message = refusal(KeyError, module.__getitem__, "predcit")
    assert 'did you mean "predict"?' in message
    assert mlpack("run", digits, "predcit", status=1).stderr == f"error: {message}\n"
    with pytest.raises(AttributeError, match='did you mean "predict"'):
        _ = module.predcit


def test_signature_and_doc_string(zoo):
    assert str(inspect.signature(zoo.pick)) == "(x: 'float32[4]', at: 'int32[]') -> 'float32[]'"
    assert inspect.signature(zoo.arithmetic).return_annotation is mlpack_aot.Outputs
    assert zoo.arithmetic.__name__ == "arithmetic"
    shown = pydoc.render_doc(zoo.positions, renderer=pydoc.plaintext)
    for line in (
        zoo.positions.signature,
        "x: float32[n, 3]",
        "n: 0 to 6, set by the inputs' shapes",
        "0 to 18, set by the data",
    ):
        assert line in shown


def test_names_that_are_no_identifiers(zoo):
    parameters = list(inspect.signature(zoo.odd).parameters)
    assert parameters == ["input_1_2", "input_1", "class_", "self", "_0", "fin", "a___2J_"]
    values = [np.float32([number + 1]) for number in range(len(ODD_INPUTS))]
    inputs = dict(zip(ODD_INPUTS, values, strict=True))
    expected = onnx_runtime(MODELS["odd"], inputs)
    assert_agree(zoo.odd.run(inputs), expected)
    assert_agree(dict(zoo.odd(**inputs)), expected)
    result = zoo.odd(**dict(reversed(list(zip(parameters, values, strict=True)))))
    assert_agree(dict(result), expected)
    assert result.out_0 is result["out:0"] and result.count is result[1] and result["keys"] is result[2]
    assert '"input.1" in the model' in zoo.odd.__doc__
    assert "\x1b" not in zoo.odd.__doc__ + repr(zoo) + refusal(TypeError, zoo.odd)
    assert "twice" in refusal(TypeError, zoo.odd, **inputs, class_=values[0])


def test_several_outputs(zoo):
    a, b = rows(2), rows(2, 1)
    result = total, difference = zoo.arithmetic(a, b=b)
    assert_agree(dict(result), {"sum": a + b, "difference": a - b}, 0)
    assert result.sum is result["sum"] is total and result[-1] is difference
    assert_agree(dict(pickle.loads(pickle.dumps(result))), dict(result), 0)
    assert repr(result).startswith("Outputs(sum=array(")
    assert 'outputs: "sum", "difference"' in refusal(KeyError, result.__getitem__, "product")
    assert not hasattr(result, "product")


def test_results_are_the_callers_own(zoo):
    first = zoo.constant()
    first += 1
    assert (first.tolist(), zoo.constant().tolist()) == ([4, 5], [3, 4])


@pytest.mark.parametrize("count", [0, 1, 6])
@pytest.mark.parametrize("least", [-9, 0, 9])
def test_free_and_data_dependent_dimensions(zoo, count, least):
    x = rows(count)
    x[x < least] = 0
    result = zoo.positions(x)
    assert_agree({"y": result}, {"y": np.array(np.nonzero(x))})
    assert result.flags.owndata


@pytest.mark.parametrize(("function", "names"), [("plain", PLAIN_TYPES), ("small", SMALL_TYPES)])
def test_element_types(zoo, function, names):
    x = np.float32([0, 1, 3, 6])
    inputs = {name: (x if name.startswith("u") else -x).astype(name) for name in names}
    result = zoo[function](x, **inputs)
    for name in names:
        assert result[f"from_{name}"].tolist() == inputs[name].astype(np.float32).tolist(), name
        assert (result[f"to_{name}"].dtype, result[f"to_{name}"].tobytes()) == (
            name,
            x.astype(name).tobytes(),
        )


def test_a_negative_int4_comes_back_as_ml_dtypes_keeps_it(zoo):
    x = np.float32([-8, -1, 0, 7])
    result = zoo.small(x, **{name: np.zeros(4, name) for name in SMALL_TYPES})
    assert result.to_int4.tobytes() == x.astype(ml_dtypes.int4).tobytes()


def test_ml_dtypes_is_needed_only_by_the_functions_that_use_its_types(package):
    printed = python(
        """
        sys.modules["ml_dtypes"] = None
        zoo = mlpack_aot.load(sys.argv[1])
        print(zoo.largest([1, 2]))
        try:
            zoo.widen([1, 2])
        except mlpack_aot.DTypeError as error:
            print(error)
        """,
        package,
    )
    assert printed == "2.0\nNumPy alone has no bfloat16\n  pip install --upgrade ml_dtypes\n"


def read_only(values):
    values.flags.writeable = False
    return values


def in_a_file(values):
    with tempfile.TemporaryFile() as file:
        values.tofile(file)
        return np.memmap(file, values.dtype, "r")


@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        read_only,
        in_a_file,
        memoryview,
        lambda values: array.array("f", values.tobytes()),
        lambda values: pickle.loads(pickle.dumps(values)),
        array_api_strict.asarray,
        Producer,
        lambda values: Producer(read_only(values)),
        lambda values: Producer(values, legacy=True),
    ],
)
def test_dense_inputs_are_not_copied(zoo, wrap):
    values = np.random.default_rng(0).random(LONGEST, np.float32)
    given = wrap(values)
    assert zoo.largest(given) == values.max()
    assert peak_bytes(zoo.largest, given) < values.nbytes / 100


@pytest.mark.parametrize("wrap", [np.asarray, as_bfloat16, lambda values: as_bfloat16(values, legacy=True)])
def test_bfloat16_is_not_copied_and_is_given_back(zoo, wrap):
    values = np.random.default_rng(0).standard_normal(LONGEST).astype(ml_dtypes.bfloat16)
    given = wrap(values)
    owner = getattr(given, "values", values)
    references = sys.getrefcount(owner)
    assert zoo.widen(given) == values.astype(np.float32).max()
    assert peak_bytes(zoo.widen, given) < values.nbytes / 100
    assert sys.getrefcount(owner) == references


def test_the_measure_of_copies_sees_one(zoo):
    assert peak_bytes(zoo.largest, np.zeros(LONGEST, np.float32)[::-1]) >= 4 * LONGEST


def misaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


@pytest.mark.parametrize(
    "wrap",
    [
        np.asfortranarray,
        misaligned,
        lambda values: values.astype(">f4"),
        lambda values: values[::-1].copy()[::-1],
        lambda values: Producer(np.asfortranarray(values)),
        np.ma.asarray,
        np.ndarray.tolist,
    ],
)
def test_other_layouts_give_the_same_result(zoo, wrap):
    a, b = rows(4), rows(4, 1)
    np.testing.assert_array_equal(zoo.arithmetic(wrap(a), b).difference, a - b)


def test_dlpack_strides_and_offsets(zoo):
    values = np.array([9, 1, 9, 2, 9, 3, 9], ml_dtypes.bfloat16)
    assert zoo.widen(as_bfloat16(values[1::2])) == 3
    assert zoo.widen(as_bfloat16(values[:1], byte_offset=6)) == 2


def test_dlpack_elements_of_four_bits(zoo):
    def call(**options):
        given = Producer(np.int8([-8, -1, 0, 7]), dtype=_abi.mlpk_dtype(0, 4, 1), **options)
        return zoo.small([0] * 4, **{name: np.zeros(4, name) for name in SMALL_TYPES} | {"int4": given})

    assert call(flags=4).from_int4.tolist() == [-8, -1, 0, 7]
    assert "packed int4" in refusal(mlpack_aot.DTypeError, call)


def test_dlpack_refusals(zoo):
    x = np.ones(4, np.float32)
    assert 'input "x" of largest must be in the CPU\'s memory' in refusal(
        TypeError, zoo.largest, Producer(x, device_type=2)
    )
    assert "but is bf16[4]" in refusal(
        mlpack_aot.DTypeError, zoo.largest, as_bfloat16(x.astype(ml_dtypes.bfloat16))
    )
    assert "2 lanes" in refusal(
        mlpack_aot.DTypeError, zoo.largest, Producer(x, dtype=_abi.mlpk_dtype(2, 32, 2))
    )
    assert "cannot be shared through DLPack" in refusal(TypeError, zoo.largest, Producer(x.astype(">f4")))


def test_numbers_take_the_inputs_type_if_they_fit(zoo):
    for at in (2, 2.0, np.int32(2), np.array(2, np.int32)):
        result = zoo.pick([1, 2, 0.1, 4], at)
        assert (result.shape, result.dtype, result) == ((), np.float32, np.float32(0.1))
    assert zoo.largest([1, float("inf")]) == np.inf
    assert "cannot hold 2.5" in refusal(ValueError, zoo.pick, range(4), 2.5)
    assert "cannot hold 4294967298" in refusal(ValueError, zoo.pick, range(4), 2**32 + 2)
    assert "cannot hold nan" in refusal(ValueError, zoo.pick, range(4), float("nan"))
    assert "cannot hold 1e+39" in refusal(ValueError, zoo.largest, [1, 1e39])
    assert "only numbers" in refusal(TypeError, zoo.largest, ["1"])
    assert "only numbers" in refusal(TypeError, zoo.pick, range(4), 2**70)
    assert "different lengths" in refusal(ValueError, zoo.positions, [[1, 2, 3], [1]])


def test_numbers_are_neither_rounded_to_integers_nor_saturated(zoo):
    zeros = {name: np.zeros(4, name) for name in PLAIN_TYPES}
    large = zoo.plain([0] * 4, **zeros | {"uint64": [2**64 - 1, 1, 0, 0]})
    assert large.from_uint64.tolist() == [2.0**64, 1, 0, 0]
    for name, value in [("int64", 2**63), ("int64", 0.5), ("uint64", -1.0), ("uint8", -1), ("bool", 2)]:
        wrong = zeros | {name: [1, value, 0, 0]}
        assert f"cannot hold {value}" in refusal(ValueError, zoo.plain, [0] * 4, **wrong)
    small = {name: np.zeros(4, name) for name in SMALL_TYPES} | {"float4_e2m1fn": [100, 0, 0, 0]}
    assert "cannot hold 100" in refusal(ValueError, zoo.small, [0] * 4, **small)


def test_wrong_tensors(zoo):
    message = refusal(mlpack_aot.DTypeError, zoo.arithmetic, rows(2), np.ones((2, 3)))
    assert message.startswith('input "b" of arithmetic must be f32[n,3], but is f64[2,3]\n')
    assert message.endswith('use astype("float32")')
    assert "but is i32[2,3]" in refusal(mlpack_aot.DTypeError, zoo.positions, np.ones((2, 3), np.int32))
    assert "but is complex64" in refusal(mlpack_aot.DTypeError, zoo.largest, np.ones(2, np.complex64))
    assert "but is f32[3]" in refusal(mlpack_aot.ShapeError, zoo.positions, rows(1)[0])
    assert "n is 7, outside the range 0..6" in refusal(mlpack_aot.ShapeError, zoo.positions, rows(7))
    assert 'n is 3 here, but 2 in input "a"' in refusal(
        mlpack_aot.ShapeError, zoo.arithmetic, rows(2), rows(3)
    )
    assert "points outside its tensor" in refusal(mlpack_aot.DataError, zoo.pick, range(4), 4)
    assert "masked" in refusal(mlpack_aot.DataError, zoo.largest, np.ma.masked_less(np.float32([1, 2]), 2))
    for wrong in (None, "photo.png", {"x": rows(1)}):
        assert f"but is {type(wrong).__name__}" in refusal(mlpack_aot.ArgumentError, zoo.positions, wrong)


def test_wrong_arguments(zoo, digits):
    x = rows(1)
    assert 'missing the input(s) "b"' in refusal(TypeError, zoo.arithmetic, x)
    assert "takes 2 input(s), but was given 3" in refusal(TypeError, zoo.arithmetic, x, x, x)
    assert 'the input "a" twice' in refusal(TypeError, zoo.arithmetic, x, a=x)
    assert "not by 0" in refusal(TypeError, zoo.arithmetic.run, {0: x})
    assert 'did you mean "image"?' in refusal(TypeError, mlpack_aot.load(digits).predict, imgae=SAMPLE)


def test_an_error_has_its_status_and_pickles(zoo):
    with pytest.raises(mlpack_aot.ShapeError) as caught:
        zoo.positions(rows(7))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (mlpack_aot.ShapeError, str(caught.value))
    assert copy.status == _abi.mlpk_status.MLPK_ERROR_RANGE


def test_calls_leak_nothing(zoo):
    x, wide = np.maximum(rows(5), 0), rows(7)

    def work():
        for _ in range(500):
            zoo.positions(x)
            zoo.arithmetic(x, np.asfortranarray(x))
            try:
                zoo.arithmetic(x, wide)
            except mlpack_aot.ShapeError:
                continue

    work()
    references, blocks = [sys.getrefcount(x), sys.getrefcount(wide)], sys.getallocatedblocks()
    work()
    assert [sys.getrefcount(x), sys.getrefcount(wide)] == references
    assert sys.getallocatedblocks() - blocks < 250
