"""Free and data-dependent dimensions and state, as the typed and packed calls offer them."""

import numpy as np
from c_programs import dense_model, linking, random, run_c
from harness import make_model, onnx_runtime


def run_model(mlpack, model, flags, statements, arrays=None):
    """Runs C statements that have the instance `m`, and the registry's entry `predict`."""
    folder = mlpack.unpack(mlpack.build(model, *flags, name="m"))
    source = f"""
    #include "m.h"
    int main(void) {{
      m_instance m;
      const mlpk_function* predict = m_query(MLPK_ABI_VERSION)->functions[0];
      void* workspace = aligned_alloc(M_WORKSPACE_ALIGNMENT, M_WORKSPACE_BYTES);
      memset(workspace, 0xff, M_WORKSPACE_BYTES);
      CHECK(predict && m_init(&m, workspace, M_WORKSPACE_BYTES, NULL) == MLPK_OK);
#line 1
      {statements}
      return 0;
    }}"""
    run_c(mlpack.folder, source, *linking(folder), arrays=arrays)


def test_a_free_dimension_takes_any_size_in_its_range(mlpack):
    model = dense_model(1, rows="n")
    x = random(0, 6, 8)
    statements = """
    float y[M_PREDICT_OUT_Y_COUNT + 1];
    CHECK(M_PREDICT_DIM_N_MIN == 0 && M_PREDICT_DIM_N_MAX == 6);
    for (int64_t n = 0; n <= 6; ++n) {
      y[n * 5] = -1;
      CHECK(m_predict(&m, n, x, y) == MLPK_OK);
      CHECK(agrees(y, expected, n * 5) && y[n * 5] == -1);
    }
    CHECK(m_predict(&m, 0, NULL, NULL) == MLPK_OK);
    CHECK(m_predict(&m, 1, NULL, y) == MLPK_ERROR_ARGUMENT);
    CHECK(m_predict(&m, -1, x, y) == MLPK_ERROR_RANGE);
    CHECK(m_predict(&m, 7, x, y) == MLPK_ERROR_RANGE);

    TENSOR(in, x, F32, 3, 8);
    TENSOR(out, y, F32, 6, 5);
    CHECK(predict->call(&m, &in, 1, &out, 1) == MLPK_ERROR_SHAPE);
    CHECK(predict->output_shapes(&m, &in, 1, &out, 1) == MLPK_OK && out_shape[0] == 3);
    CHECK(predict->call(&m, &in, 1, &out, 1) == MLPK_OK);
    in_shape[0] = out_shape[0] = 7;
    CHECK(predict->call(&m, &in, 1, &out, 1) == MLPK_ERROR_RANGE);
    """
    arrays = {"x": x, "expected": onnx_runtime(model, {"x": x})["y"]}
    run_model(mlpack, model, ["--dim", "n=0..6"], statements, arrays)


def test_inconsistent_sizes_and_indices_are_errors(mlpack):
    model = make_model("""
    pick (float[n] a, float[n] b, int64[1] index) => (float[1] y) {
        sum = Add(a, b)
        y = Gather(sum, index)
    }""")
    statements = """
    const float data[] = {1, 2, 3, 4};
    int64_t position = 2;
    float y;
    TENSOR(a, data, F32, 3);
    TENSOR(b, data, F32, 4);
    TENSOR(index, &position, I64, 1);
    TENSOR(out, &y, F32, 1);
    const mlpk_value inputs[] = {a, b, index};
    CHECK(predict->call(&m, inputs, 3, &out, 1) == MLPK_ERROR_SHAPE);
    b_shape[0] = 3;
    CHECK(predict->call(&m, inputs, 3, &out, 1) == MLPK_OK && y == 6);
    CHECK(m_predict(&m, 2, data, data, &position, &y) == MLPK_ERROR_INDEX);
    CHECK(m_predict(&m, 4, data, data, &position, &y) == MLPK_OK);
    """
    run_model(mlpack, model, ["--dim", "n=1..4"], statements)


def test_a_data_dependent_result_comes_with_its_size(mlpack):
    model = make_model("find (float[n,2] x) => (int64[2,?] y) { y = NonZero(x) }")
    x = np.array([[0, 3], [0, 0], [5, 7]], np.float32)
    statements = """
    /* The bound for three rows, which is less than that of the range. */
    int64_t y[M_PREDICT_OUT_Y_COUNT], found = -1;
    y[2 * 6] = -1;
    CHECK(m_predict(&m, 3, x, y, &found) == MLPK_OK && found == 3);
    CHECK(memcmp(y, expected, sizeof expected) == 0 && y[2 * 6] == -1);
    CHECK(m_predict(&m, 3, x, y, NULL) == MLPK_ERROR_ARGUMENT);

    memset(y, 0, sizeof y);
    TENSOR(in, x, F32, 3, 2);
    TENSOR(out, y, I64, 2, 3);
    CHECK(predict->call(&m, &in, 1, &out, 1) == MLPK_ERROR_SHAPE);
    CHECK(predict->output_shapes(&m, &in, 1, &out, 1) == MLPK_OK && out_shape[1] >= 6);
    CHECK(predict->call(&m, &in, 1, &out, 1) == MLPK_OK && out_shape[0] == 2 && out_shape[1] == 3);
    CHECK(memcmp(y, expected, sizeof expected) == 0);
    """
    arrays = {"x": x, "expected": onnx_runtime(model, {"x": x})["y"]}
    run_model(mlpack, model, ["--dim", "n=1..5"], statements, arrays)


def test_state_survives_a_failed_call_and_not_a_reset(mlpack):
    model = make_model("""
    total (float[batch] sum, float[batch] x, int64[1] index) => (float[batch] next, float[1] y) {
        next = Add(sum, x)
        y = Gather(next, index)
    }""")
    statements = """
    const float x[] = {1, 10, 100};
    const int64_t first = 0, second = 1, outside = 2;
    float y;
    CHECK(predict->input_count == 2 && predict->output_count == 1);
    CHECK(m_predict(&m, 2, x, &second, &y) == MLPK_OK && y == 10);
    CHECK(m_predict(&m, 2, x, &second, &y) == MLPK_OK && y == 20);
    CHECK(m_predict(&m, 2, x, &outside, &y) == MLPK_ERROR_INDEX);
    CHECK(m_predict(&m, 3, x, &first, &y) == MLPK_ERROR_SHAPE);
    CHECK(m_predict(&m, 2, x, &first, &y) == MLPK_OK && y == 3);
    m_reset(&m);
    CHECK(m_predict(&m, 3, x, &outside, &y) == MLPK_OK && y == 100);
    """
    run_model(mlpack, model, ["--dim", "batch=1..3", "--state", "next=sum"], statements)


def test_growing_state_follows_its_output_up_to_its_bound(mlpack):
    model = make_model("""
    cache (float[past] before, float[n] x) => (float[?] after, float[?] y) {
        after = Concat<axis = 0>(before, x)
        y = Neg(after)
    }""")
    statements = """
    const float x[] = {1, 2}, expected[] = {0, -1, -2, -1, -1, -2};
    float y[M_PREDICT_OUT_Y_COUNT];
    for (int round = 0; round < 2; ++round) {
      CHECK(m.state_predict.dim_past == 1);
      CHECK(m_predict(&m, 2, x, y) == MLPK_OK && m.state_predict.dim_past == 3);
      TENSOR(in, x, F32, 1);
      TENSOR(out, y, F32, 0);
      CHECK(predict->output_shapes(&m, &in, 1, &out, 1) == MLPK_OK && out_shape[0] == 4);
      CHECK(predict->call(&m, &in, 1, &out, 1) == MLPK_OK);
      CHECK(m_predict(&m, 2, x, y) == MLPK_OK && AGREES(y, expected));
      CHECK(m_predict(&m, 1, x, y) == MLPK_ERROR_STATE);
      m_reset(&m);
    }
    """
    flags = ["--dim", "past=1..4", "--dim", "n=1..2", "--state", "after=before"]
    run_model(mlpack, model, flags, statements)


def test_each_function_keeps_its_own_state(mlpack):
    for name, operator in [("up", "Add"), ("down", "Sub")]:
        text = f"""count (float[1] old, float[1] x) => (float[1] new, float[1] y) {{
            new = {operator}(old, x)
            y = Identity(new)
        }}"""
        mlpack.save(make_model(text), name)
    mlpack("build", "up.onnx", "down.onnx", "--name", "m", "--state", "new=old", "-o", "m.mlpk")
    source = """
    #include "m.h"
    int main(void) {
      static _Alignas(M_WORKSPACE_ALIGNMENT) char workspace[M_WORKSPACE_BYTES];
      const float one = 1;
      float y;
      m_instance m;
      CHECK(m_init(&m, workspace, sizeof workspace, NULL) == MLPK_OK);
      for (int i = 1; i <= 3; ++i) {
        CHECK(m_up(&m, &one, &y) == MLPK_OK && y == i);
        CHECK(m_down(&m, &one, &y) == MLPK_OK && y == -i);
      }
      return 0;
    }"""
    run_c(mlpack.folder, source, *linking(mlpack.unpack(mlpack.folder / "m.mlpk")))
