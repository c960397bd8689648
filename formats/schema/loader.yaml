doc: The loader's C API, which `mlpk/loader.h` declares, and the types that it shares with packages.
export: MLPK_API
declarations:
  - handle: mlpk_package
    doc: An open package.

  - handle: mlpk_runner
    doc: An instance of a package with its workspace, state and threads.

  - enum: mlpk_open_flag
    doc: Bits of mlpk_open_options.flags.
    base: uint32_t
    values:
      MLPK_OPEN_TRUST_WEIGHTS:
        number: 1
        doc: Map the file and skip the weights' digest. The file must then not be written to.
      MLPK_OPEN_LIST_ONLY:
        number: 2
        doc: Check only the manifest. Such a package makes no runners.

  - struct: mlpk_open_options
    doc: How to open a package. All zeros means the defaults.
    fields:
      flags:
        type: uint32_t
        doc: mlpk_open_flag bits.
      name:
        type: CString
        doc: "Which package, in a shared library that holds several. Null: the only one."
      public_key:
        type: CString
        doc: "The PEM text of one or more Ed25519 public keys. The package must then be signed by one of them,
          or opening it gives MLPK_ERROR_PACKAGE. Not with MLPK_OPEN_TRUST_WEIGHTS. Null: any package."
      reserved:
        type: Fixed[Ptr[void], 5]
        doc: Null.

  - function: mlpk_last_error
    doc: The message of this thread's last failure, valid until its next one.
    returns: CString

  - function: mlpk_open
    doc: Reads a file into memory and checks its digests, without running any of its code. What happens to the
      file afterwards does not matter. options may be null.
    parameters:
      path: CString
      options: Ptr[Const[mlpk_open_options]]
      package: Ptr[Ptr[mlpk_package]]
    returns: int

  - function: mlpk_open_memory
    doc: The same for bytes in memory, which must stay as they are until the package and its runners are gone.
    parameters:
      data: Ptr[Const[void]]
      size: size_t
      options: Ptr[Const[mlpk_open_options]]
      package: Ptr[Ptr[mlpk_package]]
    returns: int

  - function: mlpk_close
    doc: Gives up a package, which may be null. Its runners stay usable.
    parameters:
      package: Ptr[mlpk_package]

  - function: mlpk_package_name
    doc: The package's name.
    parameters:
      package: Ptr[Const[mlpk_package]]
    returns: CString

  - function: mlpk_package_manifest
    doc: The manifest as JSON. For a shared library it is the part that the library itself holds.
    parameters:
      package: Ptr[Const[mlpk_package]]
    returns: CString

  - function: mlpk_package_bytes
    doc: The whole package as it was checked, and its size. It is valid until the package is closed.
    parameters:
      package: Ptr[Const[mlpk_package]]
      size: Ptr[size_t]
    returns: Ptr[Const[void]]

  - function: mlpk_package_function_count
    doc: The number of public functions.
    parameters:
      package: Ptr[Const[mlpk_package]]
    returns: size_t

  - function: mlpk_package_function
    doc: A function's description, with null in place of its code; or null past the last one.
    parameters:
      package: Ptr[Const[mlpk_package]]
      index: size_t
    returns: Ptr[Const[mlpk_function]]

  - function: mlpk_package_find_function
    doc: Finds a function's description. The message for a wrong name has suggestions.
    parameters:
      package: Ptr[Const[mlpk_package]]
      name: CString
      function: Ptr[Ptr[Const[mlpk_function]]]
    returns: int

  - function: mlpk_function_find_input
    doc: Finds an input's position. The message for a wrong name has suggestions.
    parameters:
      function: Ptr[Const[mlpk_function]]
      name: CString
      index: Ptr[size_t]
    returns: int

  - function: mlpk_function_find_output
    doc: Finds an output's position. The message for a wrong name has suggestions.
    parameters:
      function: Ptr[Const[mlpk_function]]
      name: CString
      index: Ptr[size_t]
    returns: int

  - function: mlpk_runner_create
    doc: Checks the CPU, loads the package's code on first use, and sets up an instance. options may be null.
      With several threads and no parallel_for, the runner starts a pool of its own.
    parameters:
      package: Ptr[Const[mlpk_package]]
      options: Ptr[Const[mlpk_options]]
      runner: Ptr[Ptr[mlpk_runner]]
    returns: int

  - function: mlpk_runner_destroy
    doc: Frees a runner, which may be null.
    parameters:
      runner: Ptr[mlpk_runner]

  - function: mlpk_runner_reset
    doc: Clears the state of all functions.
    parameters:
      runner: Ptr[mlpk_runner]

  - function: mlpk_runner_variant
    doc: The name of the instruction-set variant in use.
    parameters:
      runner: Ptr[Const[mlpk_runner]]
    returns: CString

  - function: mlpk_runner_output_shapes
    doc: Sets the dtype and extents that the next call on these inputs needs of its outputs. Each output comes
      with its ndim and room for that many extents. No tensor's data is used.
    parameters:
      runner: Ptr[mlpk_runner]
      function: CString
      inputs: Ptr[Const[mlpk_value]]
      input_count: size_t
      outputs: Ptr[Const[mlpk_value]]
      output_count: size_t
    returns: int

  - function: mlpk_runner_call
    doc: Calls a function by the packed convention. A call that succeeds allocates nothing.
    parameters:
      runner: Ptr[mlpk_runner]
      function: CString
      inputs: Ptr[Const[mlpk_value]]
      input_count: size_t
      outputs: Ptr[Const[mlpk_value]]
      output_count: size_t
    returns: int

  - function: mlpk_describe_file
    doc: Describes the packages that were linked into a static library, shared library or program of any
      target, without running it, as JSON with `functions` and `packages`. The caller releases the result
      with mlpk_bytes_release.
    parameters:
      path: CString
      json: Ptr[mlpk_bytes]
    returns: int
