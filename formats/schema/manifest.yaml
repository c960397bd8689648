doc: The contents of `manifest.json`, the first member of a package.
namespace: mlpk::manifest
declarations:
  - constant: FormatVersion
    type: Int
    value: 1
    grows: true
    doc: The newest `format_version` that this release reads, and the one that it writes.

  - alias: Extent
    type: Union[Int, String]
    doc: "One dimension of a shape: a fixed size, the name of a dimension, or a formula such as `2*seq + 1`."

  - object: Quantization
    doc: A stored integer stands for the real number (stored - zero_point) * scale.
    fields:
      scale:
        type: Float
        doc: The real size of one step. It is a float32 value.
      zero_point:
        type: Int
        doc: The stored value that stands for 0.

  - enum: TextPart
    doc: What a port has to do with strings.
    values:
      Spans: {number: 0, doc: "Each element is a string: its offset in the bytes times 2^32, plus its length."}
      Bytes: {number: 1, doc: "The UTF-8 of all the function's string inputs, or of all its string outputs."}
      Whole: {number: 2, doc: "One text, as a vector of UTF-8."}

  - object: Stream
    doc: The axis along which successive calls continue one signal (`--stream`).
    fields:
      axis:
        type: Int
        doc: Its position in the shape.
      delay:
        type: Int
        default: 0
        doc: For an output, the positions of zeros that come before what one long call would give.

  - object: Port
    doc: An input or output of a function.
    fields:
      name:
        type: String
        doc: The model's own name for it, whatever characters that holds.
      dtype:
        type: DType
        doc: The element type.
      shape:
        type: Array[Extent]
        doc: The dimensions, outermost first. Each of an input's is a fixed size or a free dimension's name.
      max_shape:
        type: Array[Int]
        doc: An upper bound on each dimension of `shape`, over all calls.
      labels:
        type: Array[String]
        default: []
        doc: For an integer output that stands for strings, the string for each value. For scores that came
          out of a map, the key of each column. For an integer input, the name of each value.
      quantization:
        type: Optional[Quantization]
        doc: For integers that stand for real numbers.
      preprocessing:
        type: Optional[Preprocessing]
        doc: For an input, how a picture or a recording becomes its values.
      row_axis:
        type: Optional[Int]
        doc: The axis along which the function treats each position by itself. Rows on it may be split over
          several calls, and the outputs joined along theirs.
      stream:
        type: Optional[Stream]
        doc: For a port that takes or gives a signal block by block.
      features:
        type: Array[String]
        default: []
        doc: For an input that is a table, the name of each column (`--features`).
      text:
        type: Optional[TextPart]
        doc: For strings, for the bytes that they lie in, and for a text.
      picture:
        type: Bool
        default: false
        doc: Whether an input is a picture in RGB, which the function itself resizes and normalises.
      fallback:
        type: Optional[Float]
        doc: For a scalar input that may be left out, the value that it then has.

  - object: SizeRule
    doc: The sizes first, first + step, first + 2 * step and so on.
    fields:
      first:
        type: Int
        doc: The smallest.
      step:
        type: Int
        doc: The distance between two.

  - object: Dimension
    doc: A size that is known only at the call.
    fields:
      name:
        type: String
        doc: The name by which shapes refer to it.
      min:
        type: Int
        doc: The smallest value.
      max:
        type: Int
        doc: The largest value.
      rule:
        type: Optional[SizeRule]
        doc: The values that are known to fit the model, where some in the range do not.

  - object: State
    doc: An output that is kept in the instance and is an input of the next call. It starts as zeros.
    fields:
      input:
        type: Port
        doc: The model's input that reads it.
      output:
        type: Port
        doc: The model's output that writes it.

  - object: Function
    doc: A public function.
    fields:
      name:
        type: String
        doc: The name by which the registry and the loader find it.
      symbol:
        type: String
        doc: The typed entry point, `NAME_FUNCTION`.
      inputs:
        type: Array[Port]
        doc: What the caller passes, in order. State is not among them.
      outputs:
        type: Array[Port]
        doc: What the caller gets, in order. State is not among them.
      workspace_bytes:
        type: Int
        doc: The workspace for one thread, without the caller's inputs and outputs; the most over the targets.
      free_dims:
        type: Array[Dimension]
        default: []
        doc: The dimensions that the caller sets, in the order of the typed entry point's parameters.
      data_dims:
        type: Array[Dimension]
        default: []
        doc: The dimensions that depend on the data and that the typed entry point returns, in its order.
      states:
        type: Array[State]
        default: []
        doc: What the instance keeps between calls.
      imports:
        type: Array[Int]
        default: []
        doc: The imports that it calls, as positions in the package's `imports`.
      random:
        type: Bool
        default: false
        doc: Whether it draws random numbers, and so counts its calls in the instance.
      converses:
        type: Bool
        default: false
        doc: Whether it takes part in a conversation, which the instance keeps until a reset.
      beside:
        type: Optional[String]
        doc: The function that this one has been added for. It does not count where a package's only function may go
          without a name.

  - object: Import
    doc: A function that a package calls and does not contain.
    fields:
      package:
        type: String
        doc: The name of the package that has it.
      function:
        type: Function
        doc: Its name there, and the signature that is expected. It has no symbol and no workspace.

  - object: Internal
    doc: A function that only the package's own functions call.
    fields:
      name:
        type: String
        doc: Its name in `mlpack.yaml`.
      used_by:
        type: Array[String]
        default: []
        doc: The public functions that call it, directly or not.

  - object: Step
    doc: One kernel call. Its position among a function's steps is the number that the profile hook is given.
    fields:
      kernel:
        type: String
        doc: The kernel's name in the C sources.
      nodes:
        type: Array[String]
        default: []
        doc: The names of the model's nodes that it computes.
      flops:
        type: Int
        default: 0
        doc: Arithmetic operations, with every dimension at its bound.
      in_strips:
        type: Bool
        default: false
        doc: Whether it takes turns with its neighbours, a few lines at a time. `flops` counts all its turns.

  - object: TargetFunction
    doc: What a function needs on one target.
    fields:
      name:
        type: String
        doc: The function's name.
      workspace_bytes:
        type: Int
        doc: The workspace for one thread.
      scratch_bytes:
        type: Int
        default: 0
        doc: What each further thread adds to the workspace.
      state_bytes:
        type: Int
        default: 0
        doc: The memory that holds state between calls.
      stack_bytes:
        type: Int
        default: 0
        doc: An upper bound on the stack that a call uses.
      alignment:
        type: Int
        default: 1
        doc: What the workspace's address must be a multiple of.
      steps:
        type: Array[Step]
        default: []
        doc: The kernel calls.
      schedules:
        type: Map[String, Map[String, String]]
        default: {}
        doc: The algorithm, tile and blocking of each of their kernels, by kernel and then by variant. For people
          to read.

  - object: Variant
    doc: One instruction set of a target.
    fields:
      name:
        type: String
        doc: A C identifier, such as `avx2`.
      features:
        type: Array[String]
        default: []
        doc: What the CPU must have.

  - object: Weights
    doc: Where a target's weights lie. The only copy is inside its static library.
    fields:
      path:
        type: String
        doc: The member that holds them.
      offset:
        type: Int
        doc: Their position from the start of the package file as it was written; a multiple of the page size.
      member_offset:
        type: Int
        doc: Their position from the start of that member, which holds even if the archive is packed again.
      size:
        type: Int
        doc: Their length in bytes.
      sha256:
        type: String
        doc: The digest of those bytes, in lower-case hexadecimal.

  - object: Target
    doc: The code for one kind of machine, under `targets/NAME/`.
    fields:
      name:
        type: String
        doc: The name that `--target` takes.
      triple:
        type: String
        doc: The LLVM target triple.
      variants:
        type: Array[Variant]
        doc: Best first. An instance uses the first one that its CPU can run.
      functions:
        type: Array[TargetFunction]
        doc: In the order of the manifest's functions.
      weights:
        type: Weights
        doc: The constants that all variants share.
      code_bytes:
        type: Int
        default: 0
        doc: The size of the machine code and its tables, without the weights.
      flags:
        type: Array[String]
        default: []
        doc: The compiler's flags for the CPU and the float ABI, such as `-mcpu=cortex-m4`.
      build_id:
        type: Optional[String]
        doc: A digest of the target's sources, flags and weights, which its library repeats in its descriptor.

  - enum: SymbolKind
    doc: What a symbol names.
    values:
      Function: {number: 0, doc: Code.}
      Data: {number: 1, doc: Read-only data.}

  - object: Symbol
    doc: A global symbol that a target's static library defines.
    fields:
      name:
        type: String
        doc: The name in C. It starts with the package's name and an underscore.
      kind:
        type: SymbolKind
        doc: Code or data.
      target:
        type: String
        doc: The target's name.
      hidden:
        type: Bool
        default: false
        doc: Whether only the package's own objects use it. A shared library does not export such a symbol.

  - object: File
    tag: kind
    abstract: true
    doc: A member of the package that follows the manifest and its digest.
    fields:
      path:
        type: String
        doc: The member's name in the archive.
      size:
        type: Int
        doc: Its length in bytes.
      sha256:
        type: String
        doc: Its digest, in lower-case hexadecimal.
      target:
        type: Optional[String]
        doc: The target that it belongs to, if it belongs to one.

  - {object: TextFile, extends: File, abstract: true, doc: A file that people can read.}
  - {object: HeaderFile, extends: TextFile, key: header, doc: A public header under `include/`.}
  - {object: SourceFile, extends: TextFile, key: source, doc: A source or header that the objects come from.}
  - {object: BuildFile, extends: TextFile, key: build, doc: "A file for Make, CMake or pkg-config."}
  - {object: ExtraFile, extends: TextFile, key: extra, doc: An optional source outside the library.}
  - {object: BindingFile, extends: TextFile, key: binding, doc: Part of the typed calls for another language.}
  - {object: PlanFile, extends: TextFile, key: plan, doc: "A target's steps and arena, as a `Plan`."}
  - {object: CodeFile, extends: File, abstract: true, doc: Machine code.}
  - {object: ObjectFile, extends: CodeFile, key: object, doc: The object of one source file.}
  - {object: LibraryFile, extends: CodeFile, key: library, doc: "The static library: code, metadata and weights."}
  - {object: LoadableFile, extends: CodeFile, key: loadable, doc: The code that the loader opens.}
  - {object: TensorFile, extends: File, key: tensor, doc: An input or expected output of a test vector.}

  - object: Tolerance
    doc: How far a floating-point output may be from the expected one. An element may differ by `absolute`
      plus `relative` times the largest finite magnitude in the expected tensor, apart from outliers such as
      masks. That also holds for integers of up to 16 bits; booleans and wider integers must be equal.
    fields:
      absolute:
        type: Float
        default: 0
        doc: The fixed part.
      relative:
        type: Float
        default: 0
        doc: The part that scales with the output.

  - enum: VectorOrigin
    doc: Where a test vector's inputs come from.
    values:
      Seeded: {number: 0, doc: A generator with a fixed seed.}
      User: {number: 1, doc: Files given to the build.}

  - object: TestInput
    doc: An input of a test vector. It is stored in the package, or made from a seed.
    fields:
      path:
        type: Optional[String]
        doc: The `.npy` member that holds it. Without one, the values are generated.
      shape:
        type: Array[Int]
        doc: Its dimensions.
      seed:
        type: Int
        default: 0
        doc: The generator's seed.
      low:
        type: Float
        default: 0
        doc: The lower bound of generated values.
      high:
        type: Float
        default: 0
        doc: The upper bound of generated values.

  - object: TestOutput
    doc: An expected output of a test vector.
    fields:
      path:
        type: String
        doc: The `.npy` member that holds it.
      shape:
        type: Array[Int]
        doc: The dimensions of the whole output.
      stride:
        type: Int
        default: 1
        doc: Above 1, the member holds only one element in this many, as a flat array.

  - object: TestVector
    doc: One call, and what it must give.
    fields:
      function:
        type: String
        doc: The function's name.
      inputs:
        type: Array[TestInput]
        doc: In the function's order.
      outputs:
        type: Array[TestOutput]
        doc: In the function's order.
      tolerance:
        type: Tolerance
        doc: The difference that is allowed.
      origin:
        type: VectorOrigin
        default: seeded
        doc: Where the inputs come from.
      keeps_state:
        type: Bool
        default: false
        doc: Whether the call follows the previous vector's without a reset.

  - object: Source
    doc: A model or a C source that the package was built from.
    fields:
      function:
        type: String
        doc: The function that it became.
      format:
        type: String
        default: onnx
        doc: "The file's format: `onnx`, `tflite`, `c`, or `settings` for the other files of a task."
      size:
        type: Int
        doc: The model file's length in bytes.
      sha256:
        type: String
        doc: The model file's digest, in lower-case hexadecimal.
      external:
        type: Array[String]
        default: []
        doc: The digests of the files that hold the model's external data.
      constants:
        type: Map[String, String]
        default: {}
        doc: For each input that was bound at build time, the digest of its value.
      shapes:
        type: Map[String, String]
        default: {}
        doc: The shapes that `mlpack.yaml` gives this function alone.
      dims:
        type: Map[String, String]
        default: {}
        doc: The dimensions, likewise.
      states:
        type: Map[String, String]
        default: {}
        doc: The state, likewise.

  - object: Tool
    doc: What built the package.
    fields:
      version:
        type: String
        doc: The version of mlpack.
      llvm_version:
        type: String
        doc: The version of LLVM that compiled the objects.

  - object: MemberPackage
    doc: A package that `mlpack link` merged into this one, as its own manifest described it.
    fields:
      name:
        type: String
        doc: Its name, and the prefix of its symbols.
      functions:
        type: Array[Function]
        doc: Its public functions, by their own names.
      targets:
        type: Array[Target]
        doc: In the order of the linked package's. They have no steps. Of their weights, `path` is empty and both
          offsets count from the start of the linked package's weights.
      imports:
        type: Array[Import]
        default: []
        doc: What it needs of other packages, whether they are members or not.
      options:
        type: BuildOptions
        default: {}
        doc: The options of its build.
      tool:
        type: Tool
        doc: What built it.
      version:
        type: Optional[String]
        doc: Its version.
      description:
        type: Optional[String]
        doc: What it is for.
      license:
        type: Optional[String]
        doc: Its licence.

  - enum: LayerInputs
    doc: What a layer multiplies its weights by.
    values:
      Int8: {number: 0, doc: Bytes in a fixed range.}
      Int8Blocks: {number: 1, key: int8-blocks, doc: "Bytes, with a scale for each 32 that is found at the call."}
      Float32: {number: 2, doc: Floats.}

  - object: LayerPrecision
    doc: A convolution, a dense layer or an embedding after calibration.
    fields:
      name:
        type: String
        doc: The model's name for its node.
      weights:
        type: DType
        doc: The type of its weights.
      inputs:
        type: LayerInputs
        doc: That of its input.
      error:
        type: Float
        doc: What it alone adds to its result, as a share of that by root mean square.
      widened:
        type: Bool
        default: false
        doc: Whether it is wider than was asked for, to keep the error within the budget.

  - object: OutputError
    doc: How far an output is from the float model's, on the held-out samples.
    fields:
      name:
        type: String
        doc: Says which output, for people.
      error:
        type: Float
        doc: The root mean square of the difference, as a share of that of the float model's values.
      top1:
        type: Optional[Float]
        doc: For scores, the share of rows whose largest is the same.

  - object: FloatFootprint
    doc: What the float model would need on one target.
    fields:
      target:
        type: String
        doc: The target's name.
      weights_bytes:
        type: Int
        doc: The size of its weights.
      workspace_bytes:
        type: Int
        doc: The workspace of its largest function, without `--max-ram`.

  - object: Calibration
    doc: What a build has gained and lost by narrowing a float model with data.
    fields:
      samples:
        type: Int
        doc: How many samples the ranges and the rounding were fitted to.
      held_out:
        type: Int
        doc: How many others the errors were measured on.
      max_error:
        type: Optional[Float]
        doc: The budget that each output is within.
      outputs:
        type: Array[OutputError]
        doc: The errors.
      layers:
        type: Array[LayerPrecision]
        doc: In the order in which they run.
      floats:
        type: Array[FloatFootprint]
        default: []
        doc: For each target that the float model can be built for.

  - object: Manifest
    doc: Everything that can be known about a package without running its code.
    custom: [read]
    fields:
      format_version:
        type: Int
        initial: FormatVersion
        doc: Readers refuse a version above their own, and ignore fields that they do not know.
      name:
        type: String
        doc: A C identifier. Every global symbol starts with it.
      functions:
        type: Array[Function]
        doc: The public functions.
      targets:
        type: Array[Target]
        doc: The machines that there is code for.
      symbols:
        type: Array[Symbol]
        doc: The global symbols, as read back from the objects.
      files:
        type: Array[File]
        doc: Every later member but `manifest.sha256` and `manifest.sig`.
      tests:
        type: Array[TestVector]
        default: []
        doc: The calls that `mlpack verify` makes.
      sources:
        type: Array[Source]
        default: []
        doc: The models.
      options:
        type: BuildOptions
        default: {}
        doc: The options of the build.
      tool:
        type: Tool
        doc: What built the package.
      version:
        type: Optional[String]
        doc: The package's version, in its maker's own scheme.
      description:
        type: Optional[String]
        doc: What the package is for.
      license:
        type: Optional[String]
        doc: The licence of its models and C sources, best as an SPDX expression.
      imports:
        type: Array[Import]
        default: []
        doc: What it needs of other packages.
      internals:
        type: Array[Internal]
        default: []
        doc: The functions that are not exported.
      members:
        type: Array[MemberPackage]
        default: []
        doc: The packages that it was linked from. None of them is itself a linked package.
      calibration:
        type: Optional[Calibration]
        doc: What `--calibrate` chose and measured.

  - object: Descriptor
    doc: The part of the manifest that a library holds about itself.
    custom: [read]
    fields:
      format_version:
        type: Int
        initial: FormatVersion
        doc: As in the manifest.
      name:
        type: String
        doc: The package's name.
      target:
        type: String
        doc: The name of the target that the library is for.
      functions:
        type: Array[Function]
        doc: The public functions.
      imports:
        type: Array[Import]
        default: []
        doc: What it needs of other packages.
      internals:
        type: Array[Internal]
        default: []
        doc: The functions that are not exported.
      members:
        type: Optional[Array[String]]
        doc: For a linked package, the names of its members, whose descriptors are in the library too.
      build_id:
        type: Optional[String]
        doc: That of its target in the manifest.

  - object: Linked
    doc: What was linked into a library or a program. The keys that a manifest also has mean the same.
    fields:
      name:
        type: Optional[String]
        doc: The package's name, if there is only one.
      functions:
        type: Array[Function]
        doc: The public functions of all the packages. Each one's symbol starts with its package's name.
      packages:
        type: Array[Descriptor]
        doc: Each package, by name.
