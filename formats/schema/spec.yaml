doc: What `mlpack build` is asked to make.
namespace: mlpk::spec
declarations:
  - enum: Optimize
    doc: What the build favours.
    values:
      Speed: {number: 0, doc: The fastest code.}
      Size: {number: 1, doc: The smallest code and weights.}

  - enum: Binding
    doc: A language other than C for which the package holds typed calls.
    values:
      Rust: {number: 0, doc: A `no_std` crate.}

  - object: BuildOptions
    doc: The choices that shape a package. They hold no path, so the manifest records them as they are.
    fields:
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
      states:
        type: Map[String, String]
        default: {}
        doc: For each output that stays in the instance, the input that it becomes (`--state`).
      optimize:
        type: Optimize
        default: speed
        doc: What the build favours (`--optimize`).
      vectors:
        type: Bool
        default: true
        doc: Whether the package carries test vectors. False under `--no-vectors`.
      scalar:
        type: Bool
        default: false
        doc: Whether the kernels do without vector instructions (`--scalar`).
      variants:
        type: Array[String]
        default: []
        doc: The instruction-set variants to keep (`--variant`). None means all.
      disabled_passes:
        type: Array[String]
        default: []
        doc: The optimisations to leave out (`--disable-pass`).
      bindings:
        type: Array[Binding]
        default: []
        doc: The languages to add typed calls for (`--bindings`).
      cpus:
        type: Map[String, String]
        default: {}
        doc: CPUs in place of the usual ones (`--cpu`), by target.
      float_abis:
        type: Map[String, String]
        default: {}
        doc: Float ABIs in place of the usual ones (`--float-abi`), by target.
      weights_section:
        type: Optional[String]
        doc: The section of the weights, for a linker script (`--weights-section`).

  - object: BuildSpec
    extends: BuildOptions
    unstable: true
    doc: "A whole request: the options, and the files that they apply to."
    fields:
      name:
        type: Optional[String]
        doc: The package's name (`--name`). The default is the first model's stem, made a C identifier.
      models:
        type: Array[String]
        doc: Paths of the model files. Each gives one function.
      constants:
        type: Map[String, String]
        default: {}
        doc: Paths of tensor files, by the name of the input that each is bound to (`--const`).
