doc: Structs with awkward padding, and functions on them.
export: SAMPLE_API
declarations:
  - {constant: SAMPLE_LIMIT, type: int32_t, value: -5, doc: 'A doc string may hold */ and "quotes".'}
  - {alias: sample_digest, type: "Fixed[uint8_t, 3]", doc: An array of odd size.}
  - {handle: sample_secret, doc: Only pointed to.}

  - enum: sample_mode
    doc: Stored in two bytes.
    base: int16_t
    values:
      SAMPLE_OFF: {number: -1, doc: 'Say "off".'}
      SAMPLE_ON: {number: 300, doc: On.}

  - struct: sample_point
    doc: It has padding at its end.
    fields:
      x: {type: double, doc: Eight bytes.}
      flag: {type: uint8_t, doc: One byte.}

  - callback: sample_visit
    doc: Gives a number for a point.
    parameters: {point: "Ptr[Const[sample_point]]", scale: float}
    returns: int64_t

  - struct: sample_record
    doc: It has padding between its fields.
    fields:
      digest: {type: sample_digest, doc: Three bytes.}
      mode: {type: sample_mode, doc: Two bytes.}
      name: {type: CString, doc: A string.}
      letter: {type: char, doc: One byte.}
      total: {type: int64_t, doc: Eight bytes.}
      count: {type: size_t, doc: As wide as a pointer.}
      points: {type: "Fixed[sample_point, 2]", doc: Structs in an array.}
      visit: {type: sample_visit, doc: A function.}
      next: {type: "Ptr[sample_record]", doc: Itself.}
      names: {type: "Ptr[Const[CString]]", doc: Two levels of const.}
      secret: {type: "Ptr[sample_secret]", doc: A handle.}
      type: {type: float, doc: A keyword of Rust.}

  - function: sample_in_c
    doc: Changes a record, and hands it to sample_in_rust.
    parameters: {record: "Ptr[sample_record]", origin: sample_point}
    returns: sample_mode

  - {function: sample_nothing, doc: Takes and gives nothing.}
