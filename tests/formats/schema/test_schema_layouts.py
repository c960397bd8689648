"""The C, Python and Rust outputs: their layouts against the IR's, and a struct through all three."""

import ctypes
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import ROOT, execute
from schema_tool import PYTHON, generate_sample, import_from, ir_of

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
C_TARGETS = {
    "x86_64-linux-gnu": 64,
    "aarch64-linux-gnu": 64,
    "x86_64-pc-windows-msvc": 64,
    "thumbv6m-none-eabi": 32,
    "riscv32-unknown-elf": 32,
    "wasm32-unknown-unknown": 32,
}
KEYWORDS_OF_RUST = {"type"}


class Outputs(NamedTuple):
    structs: list
    header: Path
    python: object
    rust: Path

    def expected(self, bits):
        """Each struct's size and alignment, then its offsets."""
        numbers = []
        for struct in self.structs:
            whole = struct["layouts"][f"bits{bits}"]
            numbers += [whole["size"], whole["alignment"]]
            numbers += [field["layouts"][f"bits{bits}"]["offset"] for field in struct["fields"]]
        return numbers

    def probes(self, size, alignment, offset):
        """The same, as a language's own expressions."""
        for struct in self.structs:
            yield from (size(struct["name"]), alignment(struct["name"]))
            yield from (offset(struct["name"], field["name"]) for field in struct["fields"])


def structs_of(project):
    return [declaration for declaration in ir_of(project).values() if declaration["kind"] == "struct"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = generate_sample(tmp_path_factory.mktemp("sample"))
    python = import_from(folder, "memory")
    return Outputs(
        structs_of(folder.parent / "project.yaml"), folder / "memory.h", python, folder / "memory.rs"
    )


@pytest.fixture(scope="module", params=["sample", "abi"])
def outputs(request, sample):
    if request.param == "sample":
        return sample
    structs = structs_of(ROOT / "formats/schema/project.yaml")
    return Outputs(
        # Only C reads the remote messages and the session's structs, whose headers assert their layouts.
        [one for one in structs if one["module"] in ("abi", "loader")],
        ROOT / "runtime/loader/include/mlpk/loader.h",
        import_from(PYTHON, "mlpack_aot._abi"),
        ROOT / "runtime/rust/loader.rs",
    )


def returned_numbers(llvm_ir):
    """What the functions probe_0, probe_1, ... return once they are optimised. The upper half of a result
    is free for keeping the optimiser from merging equal functions."""
    found = re.findall(r"@probe_(\d+)\(\)[^{]*\{[^}]*?ret i32 (\d+)", llvm_ir)
    return [int(number) & 0xFFFF for _, number in sorted(found, key=lambda pair: int(pair[0]))]


def compile_c(outputs, *command, text="", status=0):
    include = ["-I", ROOT / "runtime/core/include", "-include", outputs.header]
    return execute(*command, "-ffreestanding", *include, "-", input=text, status=status)


@pytest.mark.parametrize("target", C_TARGETS)
def test_c_lays_structs_out_as_the_ir_says(outputs, target):
    probes = outputs.probes("sizeof({})".format, "__alignof__({})".format, "offsetof({}, {})".format)
    text = "".join(f"int probe_{i}(void) {{ return (int){probe}; }}\n" for i, probe in enumerate(probes))
    command = ["clang-19", f"--target={target}", "-xc", "-std=c99", *STRICT, "-S", "-emit-llvm", "-o-"]
    assert returned_numbers(compile_c(outputs, *command, text=text).stdout) == outputs.expected(
        C_TARGETS[target]
    )


@pytest.mark.parametrize(
    "compiler", ["gcc -xc -std=c99", "g++ -xc++", "clang-19 -xc --target=i386-linux-gnu"]
)
def test_the_header_is_clean_elsewhere_too(outputs, compiler):
    compile_c(outputs, *compiler.split(), *STRICT, "-fsyntax-only")


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "thumbv6m-none-eabi"])
def test_the_assertions_catch_a_moved_field(sample, tmp_path, target):
    edited = tmp_path / "edited.h"
    edited.write_text(sample.header.read_text().replace("  int16_t mode;", "  int32_t mode;"))
    edited.write_text(edited.read_text().replace("  sample_digest digest;", "  uint8_t digest[5];"))
    command = ["clang-19", f"--target={target}", "-xc", "-fsyntax-only"]
    errors = compile_c(sample._replace(header=edited), *command, status=1).stderr
    assert "mlpk_offset_of_mode_in_sample_record" in errors


def with_32_bit_pointers(ctype):
    """ctypes knows only this machine, so the other width is tried on a twin with narrower fields."""
    if issubclass(ctype, ctypes.Structure):
        fields = [(name, with_32_bit_pointers(inner)) for name, inner in ctype._fields_]
        return type(ctype.__name__, (ctypes.Structure,), {"_fields_": fields})
    if issubclass(ctype, ctypes.Array):
        return with_32_bit_pointers(ctype._type_) * ctype._length_
    is_pointer = issubclass(ctype, ctypes._Pointer | ctypes._CFuncPtr | ctypes.c_void_p | ctypes.c_char_p)
    return ctypes.c_uint32 if is_pointer else ctype


@pytest.mark.parametrize("bits", [32, 64])
def test_python_lays_structs_out_as_the_ir_says(outputs, bits):
    namespace = vars(outputs.python)
    if bits == 32:
        # On this machine c_size_t is the very same class as c_uint64.
        namespace = {}
        exec(Path(outputs.python.__file__).read_text().replace("c_size_t", "c_void_p"), namespace)
        namespace = {one["name"]: with_32_bit_pointers(namespace[one["name"]]) for one in outputs.structs}
    measured = outputs.probes(
        lambda name: ctypes.sizeof(namespace[name]),
        lambda name: ctypes.alignment(namespace[name]),
        lambda name, field: getattr(namespace[name], field).offset,
    )
    assert list(measured) == outputs.expected(bits)


def rustc_for(target):
    """A compiler that has the target's core library."""
    for rustc in filter(None, map(shutil.which, ["/usr/bin/rustc", "rustc"])):
        if any(Path(execute(rustc, "--print=target-libdir", *target).stdout.strip()).glob("libcore-*")):
            return [rustc, *target, "--edition=2021", "-Dwarnings", "-O"]
    pytest.skip(f"no rustc has the core library for {target or 'this machine'}")


@pytest.mark.parametrize(("bits", "target"), [(32, ["--target=wasm32-unknown-unknown"]), (64, [])])
def test_rust_lays_structs_out_as_the_ir_says(outputs, tmp_path, bits, target):
    def offset(struct, field):
        name = field + "_" if field in KEYWORDS_OF_RUST else field
        return (
            f"unsafe {{ let one = core::mem::MaybeUninit::<{struct}>::uninit(); let start = one.as_ptr(); "
            f"core::ptr::addr_of!((*start).{name}).cast::<u8>().offset_from(start.cast()) }}"
        )

    probes = outputs.probes("core::mem::size_of::<{}>()".format, "core::mem::align_of::<{}>()".format, offset)
    text = f'#![no_std]\n#[path = "{outputs.rust}"]\npub mod generated;\nuse generated::*;\n'
    text += "".join(
        f"#[no_mangle] pub fn probe_{i}() -> i32 {{ ({x}) as i32 + {i << 16} }}\n"
        for i, x in enumerate(probes)
    )
    (tmp_path / "probe.rs").write_text(text)
    flags = ["--crate-type=lib", "--emit=llvm-ir", "-Aunused-parens"]
    execute(*rustc_for(target), *flags, "probe.rs", cwd=tmp_path)
    assert returned_numbers((tmp_path / "probe.ll").read_text()) == outputs.expected(bits)


IN_C = """
void sample_in_rust(sample_record* record);
void sample_nothing(void) {}
int16_t sample_in_c(sample_record* record, sample_point origin) {
  record->digest[2] = record->digest[0] + record->digest[1];
  record->points[1] = origin;
  record->letter = record->names[1][0];
  record->total += SAMPLE_LIMIT;
  sample_in_rust(record);
  return record->next->mode;
}
"""

IN_RUST = """
#[no_mangle]
pub unsafe extern "C" fn sample_in_rust(record: &mut sample_record) {
    sample_nothing();
    record.total += record.visit.unwrap()(&record.points[1], record.type_);
    record.count = usize::from(record.digest[2]) + usize::from(*record.name.add(1));
    record.name = b"rust\\0".as_ptr();
    record.points[0].x = -record.points[1].x;
    (*record.next).mode = if record.mode == SAMPLE_OFF { SAMPLE_ON } else { SAMPLE_OFF };
}
"""


def test_a_struct_goes_from_python_through_c_and_rust_and_back(sample, tmp_path):
    (tmp_path / "both.rs").write_text(
        f'#[path = "{sample.rust}"]\nmod generated;\nuse generated::*;\n{IN_RUST}'
    )
    execute(*rustc_for([]), "--crate-type=staticlib", "both.rs", cwd=tmp_path)
    compile_c(sample, "gcc", "-xc", *STRICT, "-fPIC", "-c", "-o", tmp_path / "in_c.o", text=IN_C)
    execute("gcc", "-shared", "-Wl,--gc-sections", "in_c.o", "libboth.a", "-o", "both.so", cwd=tmp_path)

    memory = sample.python
    library = ctypes.CDLL(str(tmp_path / "both.so"))
    memory.declare(library)
    other = memory.sample_record()
    record = memory.sample_record(
        digest=(3, 4),
        mode=memory.sample_mode.SAMPLE_OFF,
        name=b"python",
        total=2**40,
        visit=memory.sample_visit(lambda point, scale: int(point[0].x * scale) + point[0].flag),
        next=ctypes.pointer(other),
        names=(ctypes.c_char_p * 2)(b"first", b"second"),
        type=0.5,
    )
    assert library.sample_in_c(record, memory.sample_point(x=200.0, flag=9)) == memory.sample_mode.SAMPLE_ON
    assert (list(record.digest), record.letter, record.name) == ([3, 4, 7], b"s", b"rust")
    assert (record.total, record.count) == (2**40 - 5 + 109, 7 + ord("y"))
    assert [(point.x, point.flag) for point in record.points] == [(-200.0, 0), (200.0, 9)]
    assert other.mode == 300
