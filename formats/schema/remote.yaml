doc: The messages between a host and a device that serves its registries over a byte stream. The host sends a
  request and the device answers with one reply. Tensors' elements are not in a message but in the bytes that
  follow it, which are called its payload.
namespace: mlpk::remote
unstable: true
declarations:
  - constant: ProtocolVersion
    type: Int
    value: 1
    doc: The version that these messages make up.

  - object: TensorSlice
    doc: A dense, row-major, little-endian tensor in the payload.
    fields:
      dtype:
        type: DType
        doc: The element type.
      shape:
        type: Array[Int]
        doc: The dimensions, outermost first.
      offset:
        type: Int
        doc: The position of its first element in the payload.

  - alias: Argument
    type: Union[TensorSlice, String]
    doc: An input or an output of a packed call.

  - object: Message
    tag: type
    abstract: true
    doc: Anything that is sent.
    fields:
      id:
        type: Int
        doc: Chosen by the host and repeated in the reply, so that a late reply is not taken for a later one.

  - {object: Request, extends: Message, abstract: true, doc: A message from the host.}

  - object: Hello
    extends: Request
    doc: Starts a conversation, or starts it again after noise. The reply is a Welcome.
    fields:
      version:
        type: Int
        initial: ProtocolVersion
        doc: The newest version that the host speaks.

  - {object: ListRequest, extends: Request, key: list, doc: Asks what the device holds. The reply is a Listing.}

  - object: CallRequest
    extends: Request
    key: call
    doc: Calls a function. The reply is a CallResult.
    fields:
      package:
        type: Optional[String]
        doc: The package's name, where the device holds several.
      function:
        type: String
        doc: The function's name.
      inputs:
        type: Array[Argument]
        doc: In the function's order.
      reset:
        type: Bool
        default: false
        doc: Whether to clear the instance's state first.
      repeat:
        type: Int
        default: 1
        doc: How many times to make the call, for timing.

  - {object: Reply, extends: Message, abstract: true, doc: A message from the device.}

  - object: Welcome
    extends: Reply
    doc: What the device can do.
    fields:
      version:
        type: Int
        initial: ProtocolVersion
        doc: The version that both sides speak from here on.
      max_bytes:
        type: Int
        doc: The longest request that the device can take, with its payload.
      ticks_per_second:
        type: Optional[Int]
        doc: The rate of the device's clock, if it has one.

  - object: Listing
    extends: Reply
    doc: What the device holds.
    fields:
      packages:
        type: Array[Descriptor]
        doc: Each package's own description.

  - object: CallResult
    extends: Reply
    key: result
    doc: What a call gave.
    fields:
      outputs:
        type: Array[Argument]
        doc: In the function's order.
      ticks:
        type: Array[Int]
        default: []
        doc: How long each repetition took on the device's clock.

  - object: Failure
    extends: Reply
    key: error
    doc: The reply to any request that failed.
    fields:
      status:
        type: Int
        doc: An mlpk_status.
      message:
        type: String
        doc: The cause, for people.
      suggestions:
        type: Array[String]
        default: []
        doc: For a wrong name, the names that are close to it, nearest first.
