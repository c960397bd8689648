"""A decoder's cache is there once and is appended in place, however the graph spells it."""

import mlpack_aot
import numpy as np
import pytest
from everywhere import kernels_of, memory_of
from harness import assert_agree, make_model, onnx_runtime
from nodes import MICROSOFT, Data
from onnx import helper

HEADS, KEY_HEADS, WIDTH = 4, 2, 16
STATE = ("--state", "present.*=past.*")
CALLS = [30, 1, 1, 7, 1, 24]  # tokens, which fill a context of 64

SPLIT = """
    q3 = Reshape(q, by_head)   qh = Transpose<perm=[0,2,1,3]>(q3)
    k3 = Reshape(k, by_head)   kh = Transpose<perm=[0,2,1,3]>(k3)
    v3 = Reshape(v, by_head)   vh = Transpose<perm=[0,2,1,3]>(v3)
"""
SPELLINGS = {
    "Concat": SPLIT
    + """
    "present.0.key" = Concat<axis=2>("past.0.key", kh)
    "present.0.value" = Concat<axis=2>("past.0.value", vh)
    keys = Tile("present.0.key", repeats)
    values = Tile("present.0.value", repeats)
    turned = Transpose<perm=[0,1,3,2]>(keys)
    scores = MatMul(qh, turned)
    total = Shape<start=2, end=3>(keys)   count = Squeeze(total)
    all = Range(zero, count, one)
    columns = Unsqueeze(position, last)
    seen = LessOrEqual(all, columns)
    masked = Where(seen, scores, never)
    weights = Softmax(masked)
    y = MatMul(weights, values)""",
    "Attention": SPLIT
    + """
    y, "present.0.key", "present.0.value" = Attention<is_causal=1>(
        qh, kh, vh, "", "past.0.key", "past.0.value")""",
    "GroupQueryAttention": """
    end = ReduceMax(position)   lengths = Cast<to=6>(end)
    next = Add(end, one)   next0 = Squeeze(next)   count = Cast<to=6>(next0)
    y, "present.0.key", "present.0.value" = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(
        q, k, v, "past.0.key", "past.0.value", lengths, count)""",
    "TensorScatter": SPLIT
    + """
    start = ReduceMin(position)
    "present.0.key" = TensorScatter("past.0.key", kh, start)
    "present.0.value" = TensorScatter("past.0.value", vh, start)
    columns = Unsqueeze(position, last)
    seen = LessOrEqual(slots, columns)
    y = Attention(qh, "present.0.key", "present.0.value", seen)""",
}


def decoder(spelling, context=64):
    """One layer, whose last lookup fails for a wrong `pick`. Gives the model and the flags for its sizes."""
    data = Data()
    is_fixed = spelling == "TensorScatter"
    past = f"float[1,{KEY_HEADS},{context if is_fixed else 'past'},{WIDTH}]"
    present = "float[?,?,?,?]"
    text = f"""decoder (float[1,n,24] x, int64[n] position, int64 pick,
            {past} "past.0.key", {past} "past.0.value")
            => (float[?] picked, {present} "present.0.key", {present} "present.0.value") {{
        q = MatMul(x, to_q)   k = MatMul(x, to_k)   v = MatMul(x, to_v)
        {SPELLINGS[spelling]}
        flat = Reshape(y, in_one_row)
        picked = Gather(flat, pick)
    }}"""
    constants = {
        **{
            f"to_{name}": data.normal(24, heads * WIDTH, scale=0.2)
            for name, heads in zip("qkv", [HEADS, KEY_HEADS, KEY_HEADS], strict=True)
        },
        **{"by_head": [1, 0, -1, WIDTH], "repeats": [1, HEADS // KEY_HEADS, 1, 1], "in_one_row": [1, -1]},
        **{"zero": 0, "one": 1, "last": [-1], "never": np.float32("-inf"), "slots": np.arange(context)},
    }
    model = make_model(text, {name: value for name, value in constants.items() if name in text}, 24)
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    return model, ["--dim", f"n=1..{context}", *([] if is_fixed else ["--dim", f"past=0..{context - 1}"])]


def conversation(model, spelling):
    """Each call's inputs, with ONNX Runtime's output when the caller passes the cache on."""
    data, done = Data(), 0
    empty = np.zeros((1, KEY_HEADS, 64 if spelling == "TensorScatter" else 0, WIDTH), np.float32)
    caches = {"past.0.key": empty, "past.0.value": empty}
    for count in CALLS:
        inputs = {
            "x": data.normal(1, count, 24),
            "position": np.arange(done, done + count),
            "pick": np.array(0),
        }
        outputs = onnx_runtime(model, inputs | caches)
        caches = {name: outputs[name.replace("past", "present")] for name in caches}
        done += count
        yield inputs, {"picked": outputs["picked"]}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_prompts_and_tokens_in_turn(mlpack, spelling, threads):
    model, flags = decoder(spelling)
    module = mlpack_aot.load(mlpack.build(model, *flags, *STATE), threads=threads)
    for _ in range(2):
        for inputs, expected in conversation(model, spelling):
            assert_agree({"picked": module["predict"](**inputs)}, expected)
        module.reset()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_failed_call_leaves_the_cache_as_it_was(mlpack, spelling):
    model, flags = decoder(spelling)
    predict = mlpack_aot.load(mlpack.build(model, *flags, *STATE))["predict"]
    for inputs, expected in conversation(model, spelling):
        wrong = inputs | {"x": inputs["x"] * np.nan, "pick": np.array(5)}
        if spelling == "TensorScatter":  # over what is there
            wrong["position"] = np.arange(len(inputs["position"]))
        with pytest.raises(mlpack_aot.Error, match="index"):
            predict(**wrong)
        assert_agree({"picked": predict(**inputs)}, expected)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_memory_holds_no_copy_of_the_cache(mlpack, spelling):
    context = 4096
    model, flags = decoder(spelling, context)
    flags[1] = "n=1..4"
    memory = memory_of(mlpack, mlpack.build(model, *flags, *STATE, "--no-vectors"))
    one_cache = KEY_HEADS * context * WIDTH * 4
    assert 2 * one_cache <= memory["state_bytes"] < 2.1 * one_cache
    assert memory["workspace_bytes"] - memory["state_bytes"] - memory["scratch_bytes"] < one_cache / 4


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_memory_does_not_grow_with_the_square_of_the_length(mlpack, spelling):
    def workspace(context):
        model, flags = decoder(spelling, context)
        return memory_of(mlpack, mlpack.build(model, *flags, *STATE, "--no-vectors"))["workspace_bytes"]

    assert workspace(8192) < 4.2 * workspace(2048)


def test_one_token_has_a_body_of_its_own(mlpack):
    model, flags = decoder("Attention")
    assert kernels_of(mlpack, mlpack.build(model, *flags, *STATE)).count("attention") == 2
    assert (
        kernels_of(mlpack, mlpack.build(model, *flags, *STATE, "--disable-pass", "token")).count("attention")
        == 1
    )


def test_the_build_suggests_the_pairs_and_names_each_missing_dimension_once(mlpack):
    model, flags = decoder("Attention")
    path = mlpack.save(model)
    refusal = mlpack("build", path, status=1).stderr
    assert refusal.count('set "past"') == 1
    assert "--state 'present.*=past.*'" in refusal
    assert "--state 'present.*=past.*'" in mlpack("build", path, *flags).stderr
    assert "--state" not in mlpack("build", path, *flags, *STATE).stderr


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("presnt.*=past.*", "matches no output"), ("present.*=past", "one * on each side")],
)
def test_wrong_patterns(mlpack, pattern, message):
    model, flags = decoder("Attention")
    assert message in mlpack("build", mlpack.save(model), *flags, "--state", pattern, status=1).stderr
