doc: The file `mlpack.yaml`. Paths in it are relative to its folder.
namespace: mlpk::spec
declarations:
  - object: CCode
    doc: Where a function's C is. Functions that list a file in common, with the same `include` and `defines`, are
      one module.
    fields:
      sources:
        type: Array[String]
        doc: The C files.
      symbol:
        type: Optional[String]
        doc: The function's name in them. The default is its name here.
      include:
        type: Array[String]
        default: []
        doc: Further folders of headers.
      defines:
        type: Map[String, String]
        default: {}
        doc: Macros and their values.
      workspace:
        type: Int
        default: 0
        doc: Bytes of working memory. With any, the function takes a last parameter `void *workspace`.

  - object: Stage
    doc: One call in a pipeline.
    fields:
      call:
        type: String
        doc: A function of this package, or an import.
      name:
        type: Optional[String]
        doc: What later stages call this one. The default is the function's name, without its package.
      inputs:
        type: Map[String, String]
        default: {}
        doc: By input, `STAGE.OUTPUT`, or `input.NAME` for an input of the pipeline. The default is the latest output of
          the same name, or else the pipeline's input of that name.
      constants:
        type: Map[String, String]
        default: {}
        doc: By input, a tensor file or a number.
      slide:
        type: Map[String, Int]
        default: {}
        doc: By input, how many of its last elements are new at each call. The instance keeps the earlier ones.

  - object: FunctionSpec
    doc: A function. It has one of `model`, `pipeline`, `task` and `c`.
    fields:
      model:
        type: Optional[String]
        doc: An ONNX or TFLite file.
      pipeline:
        type: Array[Stage]
        default: []
        doc: The calls to make, in order.
      task:
        type: Optional[TaskSpec]
        doc: A task, or a stage of one.
      c:
        type: Optional[CCode]
        doc: Hand-written C.
      internal:
        type: Bool
        default: false
        doc: Whether only this package's functions may call it.
      signature:
        type: Optional[String]
        doc: "For C: its inputs and outputs, as in `(x: f32[n,3]) -> (y: f32[n])`."
      outputs:
        type: Map[String, String]
        default: {}
        doc: "For a pipeline: its outputs, each `STAGE.OUTPUT`. The default is those of the last stage."
      entry:
        type: Optional[String]
        doc: "For a TFLite file with several signatures: the key of one."
      operators:
        type: Map[String, String]
        default: {}
        doc: "For a model: by `DOMAIN.OPERATOR`, or a TFLite operator's name, the function that computes it."
      shapes:
        type: Map[String, String]
        default: {}
        doc: "For a model: shapes by input name."
      dims:
        type: Map[String, String]
        default: {}
        doc: Values or ranges by dimension name.
      constants:
        type: Map[String, String]
        default: {}
        doc: "For a model: by input, a tensor file or a number."
      states:
        type: Map[String, String]
        default: {}
        doc: For each output that stays in the instance, the input that it becomes.
      test_vectors:
        type: Array[String]
        default: []
        doc: Files that each hold the inputs, and optionally the outputs, of one call (`--test-vector`).

  - object: ImportSpec
    doc: A function of another package. It has one of `signature` and `from`.
    fields:
      signature:
        type: Optional[String]
        doc: Its inputs and outputs.
      from:
        type: Optional[String]
        doc: A package to read them from. Nothing else of it is used.
      dims:
        type: Map[String, String]
        default: {}
        doc: The ranges of the signature's dimensions.

  - object: PackageSpec
    doc: A whole package. Its `shapes`, `dims`, `constants` and `states` are for each function that has the name.
    fields:
      name:
        type: String
        doc: The prefix of every symbol (`--name`).
      version:
        type: Optional[String]
        doc: The package's version, in any scheme.
      description:
        type: Optional[String]
        doc: What the package is for.
      license:
        type: Optional[String]
        doc: The licence of its models and C sources, best as an SPDX expression.
      functions:
        type: Map[String, FunctionSpec]
        doc: The functions, by name.
      imports:
        type: Map[String, ImportSpec]
        default: {}
        doc: Functions of other packages, by `PACKAGE.FUNCTION`.
      targets:
        type: Array[String]
        default: []
        doc: The machines to build for (`--target`). None means the host's portable target.
      shapes:
        type: Map[String, String]
        default: {}
        doc: Shapes by input name (`--shape`), such as `1x3x224x224` or `1x1..512`.
      dims:
        type: Map[String, String]
        default: {}
        doc: Values or ranges by dimension name (`--dim`), such as `4` or `1..512`.
      constants:
        type: Map[String, String]
        default: {}
        doc: By input, a tensor file or a number (`--const`).
      states:
        type: Map[String, String]
        default: {}
        doc: For each output that stays in the instance, the input that it becomes (`--state`).
      optimize:
        type: Optimize
        default: speed
        doc: What the build favours (`--optimize`).
      weights:
        type: Optional[WeightFormat]
        doc: What a float model's large weights are narrowed to (`--weights`).
      stream:
        type: Optional[String]
        doc: The dimension along which successive calls continue one signal (`--stream`).
      bounds:
        type: Map[String, Int]
        default: {}
        doc: The most for sizes that depend on the data (`--bound`), by the name of a value. The key `*` is for each
          that has no bound of its own.
      precision:
        type: Optional[Precision]
        doc: What products are computed in (`--precision`). None means `f32`.
      quantize:
        type: Optional[ActivationFormat]
        doc: What a float model's activations are quantised to (`--quantize`).
      integer_io:
        type: Bool
        default: false
        doc: Whether its float inputs and outputs become int8 too (`--integer-io`).
      calibrate:
        type: Optional[Union[String, Array[String]]]
        doc: The data to calibrate with (`--calibrate`), each as `PATH`, `INPUT=PATH` or `FUNCTION=PATH`.
      max_error:
        type: Optional[String]
        doc: The error that calibration may leave in an output, such as `2%` (`--max-error`).
      header:
        type: Optional[Bool]
        doc: Whether a table of samples starts with the columns' names (`--header`).
      decimal:
        type: Optional[String]
        doc: Its decimal mark, `point` or `comma` (`--decimal`).
      columns:
        type: Optional[String]
        doc: The columns to take from it, such as `a,b,3-7` (`--columns`).
      integers:
        type: Optional[String]
        doc: What whole numbers in samples mean for a quantised input, `real` or `stored` (`--integers`).
      raw_type:
        type: Optional[String]
        doc: The element type of samples that are raw bytes (`--raw-type`).
      hop:
        type: Optional[Int]
        doc: The distance between the windows that a recording is cut into (`--hop`).
      bindings:
        type: Array[Binding]
        default: []
        doc: The languages to add typed calls for (`--bindings`).
      preprocessing:
        type: Map[String, Preprocessing]
        default: {}
        doc: By input, or `*` for all, what to record for pictures and recordings (`--scale`, `--mean`, `--std`,
          `--channel-order`, `--layout`, `--resize`, `--shortest-edge`, `--filter`, `--sample-rate`).
      pictures:
        type: Optional[Bool]
        doc: Whether those settings bring a function on pictures (`--pictures`).
      features:
        type: Optional[Union[Array[String], Map[String, Array[String]]]]
        doc: The names of a table's columns (`--features`), as one list or as a list by input.
      cpu:
        type: Optional[Union[String, Map[String, String]]]
        doc: A CPU in place of the usual one (`--cpu`). This and the next three are one value, or one by target.
      float_abi:
        type: Optional[Union[String, Map[String, String]]]
        doc: "`soft`, `softfp` or `hard` (`--float-abi`)."
      max_ram:
        type: Optional[Union[String, Map[String, String]]]
        doc: The most workspace and stack, such as `64K` (`--max-ram`).
      max_flash:
        type: Optional[Union[String, Map[String, String]]]
        doc: The most code and weights (`--max-flash`).
      weights_section:
        type: Optional[String]
        doc: The section of the weights, for a linker script (`--weights-section`).
      vectors:
        type: Bool
        default: true
        doc: Whether the package carries test vectors. False is `--no-vectors`.
      test_tolerance:
        type: Optional[Float]
        doc: The error allowed, as a share of an output's scale (`--test-tolerance`).
      check:
        type: Bool
        default: false
        doc: Whether to compare the kernels with the interpreter (`--check`).
      output:
        type: Optional[String]
        doc: The package to write (`--output`). The default is NAME.mlpk in the current folder.
      depfile:
        type: Optional[String]
        doc: Where to list the files that were read, for a build system (`--depfile`).
      jobs:
        type: Optional[Int]
        doc: Threads to compile on (`--jobs`).
      dump_ir:
        type: Optional[String]
        doc: A folder for the IR of each stage (`--dump-ir`).
      variants:
        type: Array[String]
        default: []
        doc: The instruction sets to keep (`--variant`). None means all.
      scalar:
        type: Bool
        default: false
        doc: Whether the kernels do without vector instructions (`--scalar`).
      disabled_passes:
        type: Array[String]
        default: []
        doc: The optimisations to leave out (`--disable-pass`).
      schedules:
        type: Array[String]
        default: []
        doc: Algorithms and tiles in place of those that the compiler picks (`--schedule`).
