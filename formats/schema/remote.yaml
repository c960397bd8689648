doc: The messages between a host and a device that serves its registries over a byte stream, which `mlpk_agent.h`
  declares. The host sends a request and the device answers with one reply. A message is a header and a body, in
  little-endian order, and each part of a body is padded with zeros to a multiple of 8 bytes. On the wire it is
  followed by its CRC-32, as zlib computes it, and has a flag before and after it.
declarations:
  - constant: MLPK_REMOTE_MAGIC
    type: uint16_t
    value: 19585
    doc: What a message of this version of the protocol starts with.

  - constant: MLPK_REMOTE_FLAG
    type: uint8_t
    value: 126
    doc: The byte that ends whatever came before it, and is in no frame.

  - constant: MLPK_REMOTE_ESCAPE
    type: uint8_t
    value: 125
    doc: In a frame, this byte and the flag are sent as this byte and then themselves with bit 5 inverted.

  - enum: mlpk_remote_kind
    doc: What a message is. Those under 128 are requests.
    values:
      MLPK_REMOTE_HELLO:
        number: 1
        doc: Starts a conversation. No body. The reply has an mlpk_remote_welcome.
      MLPK_REMOTE_DESCRIBE:
        number: 2
        doc: An mlpk_remote_request with only its package. The reply is that package's JSON.
      MLPK_REMOTE_CALL:
        number: 3
        doc: An mlpk_remote_request, the name, and the inputs. The reply has a uint64_t of ticks for each
          repetition, and the outputs.
      MLPK_REMOTE_PROFILE:
        number: 4
        doc: As a call, with an mlpk_remote_steps after the mlpk_remote_request. The reply has an mlpk_remote_time
          for each of those steps.
      MLPK_REMOTE_REPLY:
        number: 128
        doc: The answer to the request with this id. It has a body only on success.
      MLPK_REMOTE_STARTED:
        number: 129
        doc: The device has just started, or has had no hello since.
      MLPK_REMOTE_DAMAGED:
        number: 130
        doc: A frame failed its checksum, and nothing was done.

  - struct: mlpk_remote_header
    doc: The start of every message.
    fields:
      magic: {type: uint16_t, doc: MLPK_REMOTE_MAGIC.}
      kind: {type: uint8_t, doc: An mlpk_remote_kind.}
      status: {type: uint8_t, doc: An mlpk_status in a reply. MLPK_ERROR_MEMORY means that the buffer is too small.}
      id: {type: uint32_t, doc: "Chosen by the host, so that a late reply is not taken for a later one."}

  - struct: mlpk_remote_welcome
    doc: What the device can do.
    grows: true
    fields:
      package_count: {type: uint32_t, doc: How many packages it serves.}
      buffer_bytes: {type: uint32_t, doc: The memory for a request and its outputs.}
      ticks_per_second: {type: uint64_t, doc: "The rate of its clock, or 0 if it has none."}

  - struct: mlpk_remote_request
    doc: Which function to call, and how.
    fields:
      package: {type: uint32_t, doc: The package's position among the device's.}
      name_bytes: {type: uint32_t, doc: "The size of the function's name, with its final zero."}
      input_count: {type: uint32_t, doc: The number of tensors that follow the name.}
      repeat: {type: uint16_t, doc: How many times to make the call; at least 1.}
      reset: {type: uint8_t, doc: 1 to clear the instance's state first.}
      reserved: {type: uint8_t, doc: Zero.}

  - struct: mlpk_remote_steps
    doc: Which of a function's steps to time.
    fields:
      first: {type: uint32_t, doc: The number of the first.}
      count: {type: uint32_t, doc: How many follow one another from there.}

  - struct: mlpk_remote_time
    doc: One step, over all the repetitions.
    fields:
      ticks: {type: uint64_t, doc: The time that it took.}
      runs: {type: uint64_t, doc: How often it ran.}

  - struct: mlpk_remote_tensor
    doc: The start of a tensor. Its extents follow as int64_t, and then its elements, dense and row-major.
    fields:
      dtype: {type: mlpk_dtype, doc: The element type.}
      rank: {type: uint32_t, doc: The number of extents.}
