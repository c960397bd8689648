"""The first inputs of the targets that read files other than models. Each target's source says what its
leading bytes mean."""

import gzip
import hashlib
import io
import json
import struct
import tarfile
import wave
import zlib

import numpy as np
import onnx.helper
import onnx.numpy_helper
from harness import ROOT
from PIL import Image


def choice(*indices):
    return bytes(ord("0") + index for index in indices)


def compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def port(name, *shape, dtype="float32", **more):
    bounds = [3 if isinstance(size, str) else size for size in shape]
    return {"name": name, "dtype": dtype, "shape": list(shape), "max_shape": bounds, **more}


def function(name="f", inputs=None, outputs=None, **more):
    ports = {"inputs": inputs or [port("x", 1)], "outputs": outputs or [port("y", 1)]}
    return {"name": name, "symbol": f"a_{name}", "workspace_bytes": 64, **ports, **more}


ROWS = [{"name": "n", "min": 1, "max": 3}]
FUNCTIONS = [
    function(),
    function(
        inputs=[port("x", "n", 2), port("k")],
        outputs=[port("y", "n", "2*n + m", labels=["cat", "dog"])],
        free_dims=ROWS,
        data_dims=[{"name": "m", "min": 0, "max": 2}],
    ),
    function(
        inputs=[
            port("x", 1, 3, 2, 2, preprocessing={"scale": 0.5, "mean": [1], "std": [2], "layout": "nchw"}),
            port("q", 2, dtype="int8", quantization={"scale": 0.5, "zero_point": 1}),
        ],
        states=[{"input": port("s", "t"), "output": port("r", "t + 1")}],
    ),
]


def descriptor(one, **more):
    return {"format_version": 1, "name": "a", "target": "t", "functions": [one], **more}


def manifest(one, **more):
    needs = {"name": one["name"], "workspace_bytes": 64, "steps": [{"kernel": "k", "nodes": ["n"]}]}
    weights = {"path": "l.a", "offset": 0, "member_offset": 8, "size": 8, "sha256": ""}
    target = {"name": "t", "triple": "x86_64-linux", "variants": [{"name": "v", "features": ["avx2"]}]}
    return {
        "format_version": 1,
        "name": "a",
        "functions": [one],
        "targets": [target | {"functions": [needs], "weights": weights, "code_bytes": 9}],
        "symbols": [{"name": "a_g", "kind": "data", "target": "t"}],
        "files": [{"kind": "library", "path": "l.a"}, {"kind": "plan", "path": "p.json", "target": "t"}],
        "tool": {"version": "1", "llvm_version": "19"},
        **more,
    }


def manifests():
    importing = {"imports": [{"package": "a", "function": function()}], "internals": [{"name": "g"}]}
    member = {key: manifest(function())[key] for key in ("name", "functions", "targets", "tool")}
    source = {"function": "f", "size": 1, "sha256": "0"}
    vector = {"function": "f", "inputs": [{"shape": [1]}], "outputs": [], "tolerance": {}}
    about = {"version": "1", "license": "MIT", "options": {"bindings": ["rust"]}, "sources": [source]}
    trusting = manifest(function(), tests=[vector], **about)
    trusting["files"].append({"kind": "build", "path": "l.a.rest.sha256"})
    return [
        *map(manifest, FUNCTIONS),
        manifest(function(imports=[0]), **importing),
        manifest(function("a.f"), members=[member]),
        trusting,
    ]


def tar_of(members, tar_format):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=tar_format) as archive:
        for name, content, kind in members:
            member = tarfile.TarInfo(name)
            member.size, member.type, member.linkname = len(content), kind, "a" * (kind in b"12")
            archive.addfile(member, io.BytesIO(content))
        return file.getvalue() + bytes(1024)


def package_seeds(_):
    buffer = {"name": "b", "offset": 0, "bytes": 8, "first": 0, "last": 0}
    planned = {"name": "f", "arena_bytes": 64, "steps": [{"kernel": "k"}], "buffers": [buffer]}
    plan = {"package": "a", "functions": [planned], "variant_bytes": {"v": 4}, "kernel_bytes": {"k": 4}}
    documents = manifests()
    for index, document in enumerate(documents):
        yield from (choice(0, use) + compact(document) for use in range(4))
        yield choice(0, 4) + compact(document) + b"\0" + compact(plan)
        for other in (document, documents[index - 1]):
            yield choice(0, 5) + compact(document) + b"\0" + compact(other)

    empty = compact(documents[0] | {"files": [], "targets": []})
    start = [
        ("manifest.json", empty, b"0"),
        ("manifest.sha256", hashlib.sha256(empty).hexdigest().encode(), b"0"),
    ]
    for tar_format in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT):
        yield choice(1, 0) + tar_of([*start, ("manifest.sig", bytes(64), b"0")], tar_format)
        for kind in (
            tarfile.REGTYPE,
            tarfile.LNKTYPE,
            tarfile.SYMTYPE,
            tarfile.DIRTYPE,
            tarfile.GNUTYPE_SPARSE,
        ):
            yield choice(1, 0) + tar_of([("a", b"1", b"0"), ("b/" * 60 + "c", b"", kind)], tar_format)

    for one in FUNCTIONS:
        text = compact(descriptor(one))
        whole = compact(descriptor(function("a.f"), name="b", members=["a"]))
        yield from (choice(2, use) + text + more for use in (0, 1, 3) for more in (b"", b"\0" + whole))
        digest = hashlib.sha256(text).hexdigest().encode()
        yield choice(3, 0) + b"\x7fELF\x89MLPK-DESCRIPTOR %08x %s %s" % (len(text), digest, text)

    layer = {"mediaType": "m", "digest": "sha256:" + "0" * 64, "size": 1}
    named = [layer | {"annotations": {"org.cncf.model.filepath": f"d/{name}.mlpk"}} for name in "ab"]
    for layers in ([layer], named):
        yield choice(4, 0) + compact({"schemaVersion": 2, "config": layer, "layers": layers})


def saved(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def pictures():
    pixels = np.arange(5 * 6 * 4, dtype=np.uint8).reshape(5, 6, 4)
    exif = Image.Exif()
    exif[0x112] = 6
    for mode in ("1", "L", "P", "LA", "RGB", "RGBA", "I;16"):
        yield saved(Image.fromarray(pixels).convert("L").convert(mode).save, "PNG", exif=exif)
    for mode, progressive in (("L", False), ("RGB", True), ("CMYK", False)):
        picture = Image.fromarray(pixels).convert(mode)
        yield saved(picture.save, "JPEG", exif=exif, progressive=progressive, optimize=True)


def write_wave(file, channels, width):
    with wave.open(file, "wb") as sound:
        sound.setparams((channels, width, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(range(48)))


TABLES = [
    "1,2\n3,4\n",
    'title\n"x[0]";"x[1]";k\n1,5;2.000,25;cat\n#N/A;-3e2;dog\n',
    "sep=|\n,0,1\n0|1.5|2\n",
    "# note\n1 2\t\n3 nan\n",
    "index,name\n0,cat\n1,dog\n",
    "0: cat\n1: dog\n",
]
DOCUMENTS = [
    "[[1, 2.5], [NaN, true]]",
    '{"x": [[1, 2]], "k": [0]}',
    '{"x": [1, 2], "k": 1}\n{"k": 0, "x": [3, "4"]}\n',
    '{"inputs": [{"name": "x", "shape": [1, 2], "data": [1, 2]}]}',
    '{"shape": [0, 2], "data": []}',
    '{"id2label": {"0": "cat", "1": ["n", "dog"]}}',
]


def tensor_seeds(_):
    npy, pb, csv, json_file, txt, raw, unnamed = range(7)
    table = np.arange(10, dtype=np.float32).reshape(5, 2)
    arrays = [
        table,
        np.asfortranarray(table.astype(">f8")),
        table > 3,
        table.astype("f2").view("V2"),
        table.T[:, :0],
    ]
    files = [(npy, saved(np.save, array)) for array in arrays]
    files += [(npy, saved(save, x=table, k=np.zeros(5, int))) for save in (np.savez, np.savez_compressed)]
    files.append((pb, onnx.numpy_helper.from_array(table, "x").SerializeToString()))
    for kind in (onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.INT4):
        files.append((pb, onnx.helper.make_tensor("x", kind, [1, 2], [1, 2]).SerializeToString()))
    files += [(kind, text.encode()) for text in TABLES for kind in (csv, txt)]
    files += [(unnamed, TABLES[0].encode(encoding)) for encoding in ("utf-16", "utf-32", "utf-8-sig")]
    files += [(json_file, text.encode()) for text in DOCUMENTS]
    files += [(csv, b"B,a\n1,2\n"), (json_file, b'[{"b": 1, "a": 2}]'), (json_file, b'["Oslo", "Lima"]')]
    files += [(npy, saved(np.save, np.array(["Zoë", ""]))), (txt, "Zoë\r\nAda\n\n".encode())]
    files.append((pb, onnx.numpy_helper.from_array(np.array(["Zoë", ""], object), "x").SerializeToString()))
    files += [(raw, table.tobytes()), (raw, b"MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0")]
    yield from (choice(kind, use) + content for kind, content in files for use in (0, 1, 2, 3, 6, 7, 8))
    yield from (choice(unnamed, use) + picture for picture in pictures() for use in (0, 4, 5))
    for channels, width in ((1, 2), (2, 1), (2, 3)):
        yield from (choice(unnamed, use) + saved(write_wave, channels, width) for use in (0, 3))


C_FUNCTION = """  f:
    c: {sources: [f.c], defines: {A: 1}, include: [.], workspace: 8}
    signature: "%s"
"""
SPECS = [
    "functions:\n  g: {model: add.onnx, dims: {n: 1..4}, constants: {s: k.npy}}\n",
    "dims: {n: 2}\nfunctions:\n  g: &g {model: add.onnx, states: {y: s}}\n  h: *g\n",
    "functions:\n"
    + C_FUNCTION % "(x: f32[n,m]) -> (y: i8[min(2*n + 1, m*n)/2, k], z: f32[max(n - 1, (n*m + m)/m)])"
    + "    dims: {n: 1..8, m: 1..9, k: 0..5}\n",
    "functions:\n"
    + C_FUNCTION % "(x: f32[n], s: f32[2]) -> (y: f32[floordiv(n, 3)], t: f32[2])"
    + "    dims: {n: 0..8}\n    states: {t: s}\n",
    "dims: {n: 1..4}\nfunctions:\n"
    + C_FUNCTION % "(x: f32[...,4]) -> (y: f32[...,4])"
    + """    internal: true
  g: {model: add.onnx, internal: true}
  p:
    pipeline:
      - {call: g, constants: {s: k.npy}}
      - {call: f, inputs: {x: g.y}}
      - {call: g, name: h, inputs: {x: y, s: input.z}}
    outputs: {a: h.y, b: f.y}
""",
    """imports:
  lib.f: {signature: "(x: f32[n,2], c: i32) -> (y: f32[k,2])", dims: {n: 1..9, k: 0..7}}
  lib.g: {signature: "(y: f32[m,2], s: f32[1]) -> (x: f32[m,2], t: f32[1])", dims: {m: 0..6}}
functions:
  p:
    pipeline: [{call: lib.f, constants: {c: 3}}, {call: lib.g}]
    states: {t: s}
  q:
    pipeline: [{call: p}, {call: p, name: again, inputs: {x: p.x}}]
    dims: {n: 2..3}
""",
    "dims: {n: 3}\nfunctions:\n  g: {model: add.onnx}\n  p: {pipeline: [{call: g, slide: {x: 4}}]}\n",
    "functions:\n  p: {task: {kind: pool, width: 3, context: 20, pooling: max, normalize: false}}\n",
    "targets: [c]\ncpu: {c: a}\npreprocessing: {x: {mean: [1]}}\nimports: {a.f: {from: k.npy}}\n"
    "functions:\n  p: {pipeline: [{call: a.f}], test_vectors: [k.npy]}\n",
]


def spec_seeds(_):
    return [f"name: a\n{text}".encode() for text in SPECS]


SCHEMAS = [
    "- {constant: N, type: Int, value: 3, doc: d}\n"
    "- {alias: A, type: 'Union[Array[Int], Map[String, Float]]', doc: d}\n"
    "- {object: O, doc: d, fields: {a: {type: 'Array[A]', default: [[N], {k: 1}], doc: d}}}\n",
    "- {enum: E, base: uint8_t, doc: d, values: {A: {number: 0, doc: d}, B: {number: 1, key: b, doc: d}}}\n"
    "- {object: R, tag: kind, abstract: true, doc: d, fields: {e: {type: E, default: b, doc: d}}}\n"
    "- {object: L, extends: R, custom: [read], doc: d, fields: {r: {type: 'Optional[R]', doc: d}}}\n",
    "- {handle: H, doc: d}\n"
    "- {callback: C, doc: d, parameters: {h: 'Ptr[Const[H]]'}, returns: int}\n"
    "- {struct: S, doc: d, fields: {c: {type: C, doc: d}, n: {type: 'Ptr[S]', doc: d}}}\n"
    "- {struct: T, grows: true, doc: d, fields: {s: {type: 'Fixed[S, 4]', doc: d}}}\n"
    "- {function: f, unstable: true, doc: d, parameters: {t: T}}\n",
]


def schema_seeds(_):
    modules = [f"doc: d\ndeclarations:\n{text}".encode() for text in SCHEMAS]
    samples = (ROOT / "tests/formats/schema/sample").glob("[dm]*.yaml")
    return [*modules, b"\0".join(modules), *(path.read_bytes() for path in samples)]


def remote_seeds(_):
    def tensor(code, bits, shape, data):
        elements = data.ljust(-(-len(data) // 8) * 8, b"\0")
        return struct.pack(f"<BBHI{len(shape)}q", code, bits, 1, len(shape), *shape) + elements

    hello, describe, reply = b"\1\0", b"\2\0" + bytes(16), b"\x80\0"
    for rows, repeat in ((0, 1), (2, 1), (5, 4)):
        call = b"\3\0" + struct.pack("<IIIHBB8s", 0, 5, 2, repeat, 1, 0, b"copy")
        call += tensor(0, 16, [rows, 3], bytes(6 * rows)) + tensor(1, 8, [], b"\0")
        yield choice(0, 200) + b"~".join([describe, hello, describe, b"!noise } in between", call, call])

    welcome = reply + struct.pack("<IIQ", 1, 4096, 1000)
    by_rows = function(inputs=[port("x", "n")], outputs=[port("y", "n")], free_dims=ROWS)
    found = function(outputs=[port("y", "m")], data_dims=[{"name": "m", "min": 0, "max": 3}])
    for one, sizes in ((function(), [1, 1]), (by_rows, [1, 3, 1]), (found, [2, 2])):
        results = [reply + bytes(8) + tensor(2, 32, [size], bytes(4 * size)) for size in sizes]
        for trouble in ([], [b"\x81\0", welcome], [b"!noise", b"\x82\0", welcome], [b"\x80\3"]):
            yield choice(1) + b"~".join([welcome, reply + compact(descriptor(one)), *trouble, *results])


def request_seeds(_):
    # By their positions in formats/tensor/dtype.cpp.
    types = {
        0: ("FP32", 4),
        1: ("INT64", 8),
        3: ("BOOL", 1),
        6: ("FP16", 2),
        11: ("UINT64", 8),
        20: ("INT8", 1),
    }
    types |= {7: ("FP64", 8), 12: ("BF16", 2), 13: ("UINT8", 1)}
    for index, (datatype, size) in types.items():
        x = {"name": "x", "datatype": datatype, "shape": [2, 2]}
        k = {"name": "k", "datatype": datatype, "shape": [], "data": [1]}
        start = choice(index) + b"/v2/models/a%20b/versions/1/infer?q\n"
        sequence = {"sequence_id": "s", "sequence_start": True, "binary_data_output": True}
        outputs = [{"name": "z", "parameters": {"binary_data": False}}]
        nested = compact({"id": "i", "inputs": [x | {"data": [[1, 0], [1.0, 0]]}, k], "outputs": outputs})
        sized = x | {"parameters": {"binary_data_size": 4 * size}}
        yield start + b"\n\n" + nested
        yield start + b"\n-\n" + compact({"inputs": [k, sized], "parameters": sequence}) + bytes(4 * size)
    yield start + b"gzip\n%d\n" % len(nested) + gzip.compress(nested, mtime=0)
    yield start + b"deflate\n\n" + zlib.compress(nested)


SEEDS = {
    "package": package_seeds,
    "tensors": tensor_seeds,
    "spec": spec_seeds,
    "schema": schema_seeds,
    "remote": remote_seeds,
    "request": request_seeds,
}
