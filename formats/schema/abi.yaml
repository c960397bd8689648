doc: The binary interface of generated packages, which `mlpk/abi.h` declares.
declarations:
  - constant: MLPK_ABI_VERSION
    doc: What to pass to NAME_query.
    type: uint32_t
    value: 1
    grows: true

  - enum: mlpk_status
    doc: What functions return, as an int.
    values:
      MLPK_OK:
        number: 0
        doc: Success.
      MLPK_ERROR_ARGUMENT:
        number: 1
        doc: A null pointer, a wrong kind of value, or an option that is not valid.
      MLPK_ERROR_WORKSPACE:
        number: 2
        doc: The workspace is too small.
      MLPK_ERROR_ALIGNMENT:
        number: 3
        doc: The workspace, the weights or a tensor is misaligned.
      MLPK_ERROR_CPU:
        number: 4
        doc: This CPU lacks instructions that the code needs.
      MLPK_ERROR_INSTANCE:
        number: 5
        doc: The instance has not been set up.
      MLPK_ERROR_COUNT:
        number: 6
        doc: The number of inputs or outputs is wrong.
      MLPK_ERROR_DTYPE:
        number: 7
        doc: A tensor has the wrong element type.
      MLPK_ERROR_SHAPE:
        number: 8
        doc: Sizes are wrong or inconsistent.
      MLPK_ERROR_LAYOUT:
        number: 9
        doc: A tensor is not dense and row-major in the CPU's memory.
      MLPK_ERROR_RANGE:
        number: 10
        doc: A free dimension is outside the range that the package was built for.
      MLPK_ERROR_INDEX:
        number: 11
        doc: An index in the data is out of range.
      MLPK_ERROR_BOUND:
        number: 12
        doc: A size that depends on the data passed its planned bound.
      MLPK_ERROR_STATE:
        number: 13
        doc: "Growing state has reached its bound: reset the instance."
      MLPK_ERROR_NAME:
        number: 14
        doc: Nothing has that name.
      MLPK_ERROR_IO:
        number: 15
        doc: A file cannot be read, or the system refused a request.
      MLPK_ERROR_PACKAGE:
        number: 16
        doc: A package is damaged, altered, or of a newer format.
      MLPK_ERROR_MEMORY:
        number: 17
        doc: The loader ran out of memory.
      MLPK_ERROR_INTERNAL:
        number: 18
        doc: A bug in the loader.
      MLPK_ERROR_IMPORT:
        number: 19
        doc: An import is not bound, has another signature, or leads back into an instance that waits for it.
      MLPK_ERROR_EXTERN:
        number: 20
        doc: A function in the user's own C reported a failure.
      MLPK_ERROR_STOPPED:
        number: 21
        doc: The options' should_stop ended the call.
      MLPK_ERROR_TEXT:
        number: 22
        doc: A text is not valid UTF-8.
      MLPK_ERROR_CONTEXT:
        number: 23
        doc: A text or a conversation has more tokens than the context.

  - enum: mlpk_dtype_code
    doc: The families of element types, numbered as in DLPack.
    base: uint8_t
    values:
      MLPK_DTYPE_INT:
        number: 0
        doc: Signed integer.
      MLPK_DTYPE_UINT:
        number: 1
        doc: Unsigned integer.
      MLPK_DTYPE_FLOAT:
        number: 2
        doc: IEEE binary float.
      MLPK_DTYPE_BFLOAT:
        number: 4
        doc: bfloat16.
      MLPK_DTYPE_BOOL:
        number: 6
        doc: One byte that is 0 or 1.
      MLPK_DTYPE_FLOAT8_E4M3FN:
        number: 10
        doc: 8-bit float without infinities.
      MLPK_DTYPE_FLOAT8_E4M3FNUZ:
        number: 11
        doc: The same without negative zero.
      MLPK_DTYPE_FLOAT8_E5M2:
        number: 12
        doc: 8-bit float with five exponent bits.
      MLPK_DTYPE_FLOAT8_E5M2FNUZ:
        number: 13
        doc: The same without infinities and negative zero.
      MLPK_DTYPE_FLOAT8_E8M0FNU:
        number: 14
        doc: 8-bit power of two.
      MLPK_DTYPE_FLOAT4_E2M1FN:
        number: 17
        doc: 4-bit float.

  - enum: mlpk_device_type
    doc: Where a tensor's memory is, numbered as in DLPack.
    base: int32_t
    values:
      MLPK_DEVICE_CPU:
        number: 1
        doc: Ordinary memory.

  - enum: mlpk_value_kind
    doc: What an mlpk_value points to.
    base: uint32_t
    values:
      MLPK_VALUE_TENSOR:
        number: 1
        doc: An mlpk_tensor, or a DLTensor.
      MLPK_VALUE_BYTES:
        number: 2
        doc: An mlpk_bytes.

  - struct: mlpk_dtype
    doc: An element type, laid out as DLDataType. An element of under 8 bits takes a whole byte.
    fields:
      code:
        type: uint8_t
        doc: An mlpk_dtype_code.
      bits:
        type: uint8_t
        doc: The width of one element.
      lanes:
        type: uint16_t
        doc: Always 1.

  - struct: mlpk_tensor
    doc: A view of an array, laid out as DLTensor. It owns nothing.
    fields:
      data:
        type: Ptr[void]
        doc: May be null if there are no elements.
      device_type:
        type: int32_t
        doc: MLPK_DEVICE_CPU.
      device_id:
        type: int32_t
        doc: Not read.
      ndim:
        type: int32_t
        doc: The rank.
      dtype:
        type: mlpk_dtype
        doc: The element type.
      shape:
        type: Ptr[int64_t]
        doc: ndim extents.
      strides:
        type: Ptr[int64_t]
        doc: In elements. Null, or those of a dense row-major array.
      byte_offset:
        type: uint64_t
        doc: From data to the first element.

  - callback: mlpk_free
    doc: Gives back the memory of an mlpk_bytes.
    parameters:
      argument: Ptr[void]

  - struct: mlpk_bytes
    doc: A string (UTF-8, not terminated) or bytes. The receiver of a result calls mlpk_bytes_release on it.
      An argument is only borrowed for the call.
    fields:
      data:
        type: Ptr[Const[char]]
        doc: The first byte.
      size:
        type: size_t
        doc: The number of bytes.
      free:
        type: mlpk_free
        doc: Null for constant data.
      argument:
        type: Ptr[void]
        doc: What to pass to free.

  - struct: mlpk_value
    doc: One argument or result of a packed call.
    fields:
      kind:
        type: uint32_t
        doc: An mlpk_value_kind.
      pointer:
        type: Ptr[void]
        doc: The caller's struct of that kind.

  - callback: mlpk_packed
    doc: The packed convention. The caller owns every struct and every tensor's memory. An output tensor comes
      with the shape of its bound for these inputs; extents that depend on the data are overwritten.
    parameters:
      instance: Ptr[void]
      inputs: Ptr[Const[mlpk_value]]
      input_count: size_t
      outputs: Ptr[Const[mlpk_value]]
      output_count: size_t
    returns: int

  - callback: mlpk_task
    doc: Does items [begin, end) of a kernel, with the scratch memory of the given thread.
    parameters:
      argument: Ptr[void]
      begin: int64_t
      end: int64_t
      thread: uint32_t

  - callback: mlpk_parallel_for
    doc: Calls task on disjoint ranges that cover [0, count), and returns when all are done. Calls that
      overlap in time get different thread numbers, each less than the options' threads.
    parameters:
      pool: Ptr[void]
      task: mlpk_task
      argument: Ptr[void]
      count: int64_t

  - callback: mlpk_profile
    doc: Called on the calling thread before (finished is 0) and after (1) each step of a function.
    parameters:
      argument: Ptr[void]
      step: uint32_t
      finished: uint32_t

  - callback: mlpk_should_stop
    doc: Called on the calling thread before each kernel and each trip of a loop. Any result but 0 ends the call.
    parameters:
      argument: Ptr[void]
    returns: int

  - struct: mlpk_misfit
    doc: Two sizes that have failed a call with MLPK_ERROR_SHAPE, or a size and its bound, with MLPK_ERROR_BOUND.
    fields:
      first:
        type: int64_t
        doc: The first size.
      second:
        type: int64_t
        doc: The second, or the bound.
      text:
        type: CString
        doc: Names the model's node and the sizes. Null on microcontrollers.

  - struct: mlpk_options
    doc: How to set up an instance. All zeros means the defaults. It is copied.
    fields:
      threads:
        type: uint32_t
        doc: How many threads parallel_for uses. 0 means 1.
      flags:
        type: uint32_t
        doc: Zero.
      parallel_for:
        type: mlpk_parallel_for
        doc: "Null: everything runs on the calling thread."
      pool:
        type: Ptr[void]
        doc: What to pass to parallel_for.
      profile:
        type: mlpk_profile
        doc: "Null: no profiling."
      profile_argument:
        type: Ptr[void]
        doc: What to pass to profile.
      weights:
        type: Ptr[Const[void]]
        doc: "Null: the library's own. Otherwise a copy that outlives the instance."
      variant:
        type: CString
        doc: "Null: the best instruction set for this CPU. Otherwise its name."
      should_stop:
        type: mlpk_should_stop
        doc: "Null: calls run to their end."
      should_stop_argument:
        type: Ptr[void]
        doc: What to pass to should_stop.
      misfit:
        type: Ptr[mlpk_misfit]
        doc: If not null, a call that fails because of sizes within the model fills it in.
      seed:
        type: size_t
        doc: Of the model's random numbers, which start again at each reset.
      reserved:
        type: Fixed[Ptr[void], 1]
        doc: Null.

  - struct: mlpk_instance
    doc: The start of every NAME_instance. Callers may read it, and only generated code writes it.
    fields:
      options:
        type: mlpk_options
        doc: As given, with threads, weights and variant filled in.
      workspace:
        type: Ptr[uint8_t]
        doc: Null unless the last init succeeded.
      variant:
        type: uint32_t
        doc: The position of options.variant among the module's variants.
      reserved:
        type: uint32_t
        doc: Zero.

  - struct: mlpk_dimension
    doc: A size that is known only at the call.
    fields:
      name:
        type: CString
        doc: As in the signature.
      min:
        type: int64_t
        doc: The smallest value.
      max:
        type: int64_t
        doc: The largest value.

  - struct: mlpk_port
    doc: An input or an output.
    fields:
      name:
        type: CString
        doc: The model's own name.
      shape:
        type: Ptr[Const[int64_t]]
        doc: A negative extent varies. In an input, -1 - k is the function's dimension k.
      rank:
        type: int32_t
        doc: The number of extents.
      dtype:
        type: mlpk_dtype
        doc: The element type.

  - struct: mlpk_function
    doc: A public function. State is in the instance, so it is not among the ports.
    grows: true
    fields:
      size:
        type: uint32_t
        doc: Of this struct.
      input_count:
        type: uint32_t
        doc: The number of inputs.
      output_count:
        type: uint32_t
        doc: The number of outputs.
      dimension_count:
        type: uint32_t
        doc: The number of free dimensions.
      name:
        type: CString
        doc: '"predict"'
      signature:
        type: CString
        doc: '"predict(image: f32[1,64]) -> (scores: f32[1,10])"'
      inputs:
        type: Ptr[Const[mlpk_port]]
        doc: In the model's order.
      outputs:
        type: Ptr[Const[mlpk_port]]
        doc: In the model's order.
      dimensions:
        type: Ptr[Const[mlpk_dimension]]
        doc: In the order of the typed function's parameters.
      call:
        type: mlpk_packed
        doc: Checks its arguments and runs the function.
      output_shapes:
        type: mlpk_packed
        doc: "Runs nothing: sets the dtype and extents of outputs whose ndim is right."
      import_count:
        type: uint32_t
        doc: The number of imports that it calls.
      imports:
        type: Ptr[Const[uint32_t]]
        doc: Their positions among the module's imports.

  - struct: mlpk_import
    doc: A function that a package calls and does not contain.
    fields:
      package:
        type: CString
        doc: The name of the package that has it.
      function:
        type: Ptr[Const[mlpk_function]]
        doc: Its name there and the signature that is expected, with null in place of code.

  - callback: mlpk_init
    doc: NAME_init, for an instance of the module's instance_bytes that is aligned as an int64_t.
    parameters:
      instance: Ptr[void]
      workspace: Ptr[void]
      bytes: size_t
      options: Ptr[Const[mlpk_options]]
    returns: int

  - callback: mlpk_reset
    doc: NAME_reset.
    parameters:
      instance: Ptr[void]

  - struct: mlpk_slot
    doc: What an import is bound to. All zeros means nothing.
    fields:
      function:
        type: Ptr[Const[mlpk_function]]
        doc: The callee, from its package's registry.
      instance:
        type: Ptr[void]
        doc: The callee's own instance, which has been set up.
      reset:
        type: mlpk_reset
        doc: Called on that instance when the importer is reset. May be null.

  - callback: mlpk_bind
    doc: NAME_bind. It checks the callee's signature and copies the slot into the instance. Setting up an
      instance empties its slots.
    parameters:
      instance: Ptr[void]
      index: uint32_t
      slot: Ptr[Const[mlpk_slot]]
    returns: int

  - struct: mlpk_module
    doc: "The registry of a package: constant data that NAME_query returns."
    grows: true
    fields:
      size:
        type: uint32_t
        doc: Of this struct.
      abi_version:
        type: uint32_t
        doc: The version that was asked for.
      function_count:
        type: uint32_t
        doc: The number of functions.
      variant_count:
        type: uint32_t
        doc: The number of instruction-set variants.
      name:
        type: CString
        doc: The package's name, and the prefix of its symbols.
      target:
        type: CString
        doc: '"x86-64"'
      functions:
        type: Ptr[Const[Ptr[Const[mlpk_function]]]]
        doc: In the manifest's order.
      variants:
        type: Ptr[Const[CString]]
        doc: Their names, best first.
      instance_bytes:
        type: size_t
        doc: sizeof(NAME_instance)
      workspace_bytes:
        type: size_t
        doc: For one thread.
      scratch_bytes:
        type: size_t
        doc: What each further thread adds to the workspace.
      alignment:
        type: size_t
        doc: Of the workspace and the weights.
      weights_bytes:
        type: size_t
        doc: The size of the weights.
      init:
        type: mlpk_init
        doc: Sets up an instance.
      reset:
        type: mlpk_reset
        doc: Clears an instance's state.
      names:
        type: mlpk_packed
        doc: "() -> bytes: the functions' names as a JSON array. Needs no instance."
      describe:
        type: mlpk_packed
        doc: "([name: bytes]) -> bytes: JSON for the package or one function. Needs no instance."
      import_count:
        type: uint32_t
        doc: The number of imports.
      imports:
        type: Ptr[Const[mlpk_import]]
        doc: In the manifest's order.
      bind:
        type: mlpk_bind
        doc: Fills an import's slot. Null without imports.
      options_bytes:
        type: size_t
        doc: How much of mlpk_options its init knows. It refuses any later field that is set.

  - callback: mlpk_query
    doc: The type of NAME_query, which returns null for a version that it cannot serve.
    parameters:
      abi_version: uint32_t
    returns: Ptr[Const[mlpk_module]]
