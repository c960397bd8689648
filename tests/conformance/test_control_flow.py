"""Control flow, sequences, functions and free dimensions, interpreted and compiled, against ONNX Runtime."""

import numpy as np
import onnx.parser
import pytest
from backends import Job, compiled
from harness import assert_agree, make_model, onnx_runtime

ZERO = "zero = Constant<value_ints = [0]>()"
ONE = "one = Constant<value_ints = [1]>()"


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


@pytest.fixture(params=["interpreted", "compiled"])
def backend(request, interpreted):
    return interpreted if request.param == "interpreted" else compiled


@pytest.fixture
def check(backend, tmp_path):
    def check(model, *calls, opset=17, **options):
        model = make_model(model, opset=opset) if isinstance(model, str) else model
        for given in calls:
            arrays = {name: np.asarray(value) for name, value in given.items()}
            job = Job.of_arrays(model, arrays, tmp_path, **options)
            ending = backend(job)
            assert ending.status == 0, ending.message
            expected = onnx_runtime(model, arrays)
            assert_agree({name: job.output(index) for index, name in enumerate(expected)}, expected, 1e-5)

    return check


def test_branches_of_different_sizes(check):
    text = """g (bool c, float[n,3] x) => (y, z) {
      y = If(c) <then_branch = t () => (a) { a = Concat<axis = 0>(x, x) },
                 else_branch = e () => (b) { b = ReduceSum(x) }>
      z = Exp(y) }"""
    check(text, {"c": True, "x": floats(2, 3)}, {"c": False, "x": floats(4, 3)}, dims={"n": (1, 5)})


def test_a_size_that_is_found_within_a_branch(check):
    text = """g (bool c, float[6] x) => (y) {
      y = If(c) <then_branch = t () => (a) { r = Relu(x) a = NonZero(r) },
                 else_branch = e () => (b) { b = NonZero(x) }> }"""
    check(text, {"c": True, "x": floats(6)}, {"c": False, "x": floats(6)})


def test_a_branch_on_a_free_dimension(check):
    text = """g (float[n] x) => (y) {
      s = Size(x) three = Constant<value_int = 3>() c = Greater(s, three)
      y = If(c) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Abs(x) }> }"""
    check(text, {"x": floats(3)}, {"x": floats(4)}, dims={"n": (1, 8)})


def test_a_dead_branch_is_not_checked(backend, tmp_path):
    text = """g (float[2] x) => (y) {
      s = Size(x) two = Constant<value_int = 2>() c = Equal(s, two)
      y = If(c) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Unheard(x) }> }"""
    job = Job.of_arrays(make_model(text), {"x": floats(2)}, tmp_path)
    assert backend(job).status == 0
    np.testing.assert_array_equal(job.output(0), -floats(2))


def test_a_branch_that_does_not_fit_the_shapes_fails_only_the_calls_that_take_it(backend, tmp_path):
    model = make_model("""g (bool c, float[2,3] x) => (y) {
      y = If(c) <then_branch = t () => (a) { a = Neg(x) },
                 else_branch = e () => (b) { b = MatMul(x, x) }> }""")
    job = Job.of_arrays(model, {"c": True, "x": floats(2, 3)}, tmp_path)
    assert backend(job).status == 0
    np.testing.assert_array_equal(job.output(0), -floats(2, 3))
    ending = backend(Job.of_arrays(model, {"c": False, "x": floats(2, 3)}, tmp_path))
    assert (ending.status, ending.step) == (1, "run")


def test_a_while_loop(check):
    text = """g (float x, bool c) => (y) {
      y = Loop(, c, x) <body = b (int64 i, bool k, float v) => (go, w) {
        w = Add(v, v) limit = Constant<value_float = 100.0>() go = Less(w, limit) }> }"""
    check(text, {"x": np.float32(0.3), "c": True}, {"x": np.float32(0.3), "c": False})


def test_a_loop_whose_count_is_data(check):
    text = """g (int64 m, float[3] x) => (y) {
      y = Loop(m, , x) <body = b (int64 i, bool k, float[3] v) => (go, w) {
        go = Identity(k) f = Cast<to = 1>(i) w = Add(v, f) }> }"""
    check(text, *({"m": m, "x": floats(3)} for m in (0, 5)))


def test_a_loop_that_stops_early_stacks_only_its_trips(check):
    text = """g (float x) => (y, rows) {
      m = Constant<value_int = 6>() c = Constant<value = bool {1}>()
      y, rows = Loop(m, c, x) <body = b (int64 i, bool k, float v) => (go, w, row) {
        w = Add(v, v) limit = Constant<value_float = 10.0>() go = Less(w, limit) row = Neg(w) }> }"""
    check(text, {"x": np.float32(3)}, {"x": np.float32(0.01)})


def test_a_loop_over_a_free_dimension(check):
    text = f"""g (float[n,4] x, float[1,4] h) => (y, rows) {{
      {ZERO} {ONE} s = Shape<end = 1>(x) m = Squeeze(s, zero)
      y, rows = Loop(m, , h) <body = b (int64 i, bool k, float[1,4] v) => (go, w, row) {{
        go = Identity(k) first = Unsqueeze(i, zero) last = Add(first, one) item = Slice(x, first, last, zero)
        sum = Add(v, item) w = Tanh(sum) row = Squeeze(w, zero) }}> }}"""
    check(text, *({"x": floats(n, 4), "h": floats(1, 4)} for n in (1, 5)), dims={"n": (1, 9)})


def test_nested_loops_read_outer_values(check):
    text = """g (float[3] x) => (y) {
      m = Constant<value_int = 3>()
      y = Loop(m, , x) <body = outer (int64 i, bool k, float[3] v) => (go, w) {
        go = Identity(k)
        w = Loop(i, , v) <body = inner (int64 j, bool l, float[3] u) => (again, t) {
          again = Identity(l) item = Gather(x, j) t = Add(u, item) }> }> }"""
    check(text, {"x": floats(3)})


def test_a_value_that_grows_is_unrolled(check):
    text = """g (float[n] x) => (y) {
      m = Constant<value_int = 3>()
      y = Loop(m, , x) <body = b (int64 i, bool k, float[] v) => (go, w) {
        go = Identity(k) t = Tanh(v) w = Concat<axis = 0>(v, t) }> }"""
    check(text, {"x": floats(2)}, dims={"n": (1, 4)})


@pytest.mark.parametrize(("keepdims", "new_axis"), [(0, 1), (1, 0)])
def test_a_loop_that_collects_a_sequence_of_free_length(check, keepdims, new_axis):
    text = f"""g (float[2,n,3] x) => (y) {{
      items = SplitToSequence<axis = 1, keepdims = {keepdims}>(x)
      m = SequenceLength(items) none = SequenceEmpty()
      all = Loop(m, , none) <body = b (int64 i, bool k, seq(float[]) s) => (go, t) {{
        go = Identity(k) item = SequenceAt(items, i) e = Exp(item) t = SequenceInsert(s, e) }}>
      y = ConcatFromSequence<axis = -1, new_axis = {new_axis}>(all) }}"""
    check(text, {"x": floats(2, 1, 3)}, {"x": floats(2, 5, 3)}, dims={"n": (1, 6)})


def test_a_sequence_that_grows_at_its_front_is_unrolled(check):
    text = """g (float[4,3] x) => (y) {
      items = SplitToSequence<keepdims = 0>(x) m = SequenceLength(items) none = SequenceEmpty()
      all = Loop(m, , none) <body = b (int64 i, bool k, seq(float[3]) s) => (go, t) {
        go = Identity(k) item = SequenceAt(items, i) e = Exp(item)
        first = Constant<value_int = 0>() t = SequenceInsert(s, e, first) }>
      y = ConcatFromSequence<axis = 1, new_axis = 1>(all) }"""
    check(text, {"x": floats(4, 3)})


def test_sequences_within_a_graph(check):
    text = """g (float[5,2] x, int64 at) => (y, z) {
      two = Constant<value_int = 2>() first = Constant<value_int = 0>()
      parts = SplitToSequence(x, two) even = SequenceErase(parts) y = SequenceAt(even, at)
      more = SequenceInsert(even, x, first)
      mapped = SequenceMap(more) <body = b (float[?,2] v) => (float[?,2] w) { w = Neg(v) }>
      z = ConcatFromSequence<axis = 0>(mapped) }"""
    check(text, {"x": floats(5, 2), "at": -1})


def test_optionals_within_a_graph(check):
    text = """g (float[2] x) => (y) {
      some = Optional(x) c = OptionalHasElement(some)
      y = If(c) <then_branch = t () => (a) { a = OptionalGetElement(some) },
                 else_branch = e () => (b) { b = Neg(x) }> }"""
    check(text, {"x": floats(2)})


def test_scan_axes_and_directions(check):
    text = """g (float[2] h, float[2,n] x) => (y, rows) {
      y, rows = Scan(h, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                            scan_output_axes = [-1], scan_output_directions = [1],
        body = b (float[2] v, float[2] item) => (w, row) { s = Add(v, item) w = Tanh(s) row = Neg(w) }> }"""
    check(text, *({"h": floats(2), "x": floats(2, n)} for n in (1, 6)), dims={"n": (1, 8)})


def test_functions_with_attributes_defaults_and_their_own_opset(check):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 17, "local" : 1]>
      g (float[2,3] x) => (float[2,3] y, float[2,3] z) { y = local.Outer<slope = 0.5>(x) z = local.Leaky(x) }
      <domain: "local", opset_import: ["" : 17]>
      Leaky <alpha: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @alpha>(x) }
      <domain: "local", opset_import: ["" : 17, "local" : 1]>
      Outer <slope> (x) => (y) { n = Neg(x) y = local.Leaky<alpha: float = @slope>(n) }""")
    check(model, {"x": floats(2, 3)})


def test_nodes_in_any_order(check):
    check("g (float[2] x) => (y) { y = Add(a, b) b = Exp(a) a = Neg(x) }", {"x": floats(2)})


def test_a_slice_between_positions_that_are_data(check):
    text = "g (float[7,2] x, int64[1] s, int64[1] e) => (y) { y = Slice(x, s, e) }"
    check(text, *({"x": floats(7, 2), "s": [s], "e": [e]} for s, e in ((1, -2), (-3, 2**62), (5, 2))))


def test_a_shape_that_data_bounds(check):
    text = f"""g (float[6] x) => (y) {{
      {ZERO} last = ArgMax(x) end = Squeeze(last, zero)
      first = Constant<value_int = 0>() step = Constant<value_int = 1>() y = Range(first, end, step) }}"""
    check(text, {"x": floats(6)}, {"x": -floats(6)})


def test_the_shape_arithmetic_of_exporters(check):
    text = f"""g (float[b,n,6] x) => (y, z) {{
      {ZERO} {ONE} lead = Shape<end = 2>(x) tail = Constant<value_ints = [2, -1]>()
      s = Concat<axis = 0>(lead, tail) heads = Reshape(x, s)
      end = Constant<value_ints = [9223372036854775807]>() two = Constant<value_ints = [2]>()
      y = Slice(heads, one, end, one, two)
      length = Gather(lead, one) count = Squeeze(length, zero) f = Cast<to = 1>(count)
      start = Constant<value_float = 0.0>() step = Constant<value_float = 2.0>()
      z = Range(start, f, step) }}"""
    check(text, *({"x": floats(b, n, 6)} for b, n in ((1, 1), (3, 8))), dims={"b": (1, 3), "n": (1, 9)})


def test_windows_and_padding_over_free_sizes(check):
    text = """g (float[1,2,h,w] x, float[2,2,3,3] k) => (y, z) {
      p = Constant<value_ints = [0, 0, 2, 1, 0, 0, 1, 2]>() padded = Pad<mode = "reflect">(x, p)
      c = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(padded, k)
      y = ConvTranspose<strides = [2, 2], pads = [1, 0, 1, 1]>(c, k)
      z = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x) }"""
    calls = ({"x": floats(1, 2, h, w), "k": floats(2, 2, 3, 3)} for h, w in ((3, 4), (8, 7)))
    check(text, *calls, opset=19, dims={"h": (3, 8), "w": (3, 9)})
