doc: The JSON documents of `mlpack serve`, which follow the Open Inference Protocol. A tensor's `data` is not
  among their fields, because it is read and written in place, without a tree.
namespace: mlpk::inference
declarations:
  - object: InputParameters
    doc: How an input is sent.
    fields:
      binary_data_size:
        type: Optional[Int]
        doc: Its length in bytes, where it follows the JSON and has no `data`.
      shared_memory_region:
        type: Optional[String]
        doc: Refused.

  - object: RequestInput
    doc: An input of a call.
    fields:
      name:
        type: String
        doc: The model's own name for it.
      shape:
        type: Array[Int]
        doc: Its dimensions, outermost first.
      datatype:
        type: String
        doc: The element type, such as `FP32`.
      parameters:
        type: Optional[InputParameters]
        doc: How it is sent.

  - object: OutputParameters
    doc: How an output is wanted.
    fields:
      binary_data:
        type: Optional[Bool]
        doc: Whether it follows the JSON as bytes. The default is the request's `binary_data_output`.
      classification:
        type: Int
        default: 0
        doc: Refused unless it is 0.
      shared_memory_region:
        type: Optional[String]
        doc: Refused.

  - object: RequestOutput
    doc: An output that the caller wants.
    fields:
      name:
        type: String
        doc: The model's own name for it.
      parameters:
        type: Optional[OutputParameters]
        doc: How it is wanted.

  - object: RequestParameters
    doc: What applies to a whole call.
    fields:
      binary_data_output:
        type: Bool
        default: false
        doc: Whether outputs follow the JSON as bytes.
      sequence_id:
        type: Optional[Union[Int, String]]
        doc: Whose state a stateful model uses. 0 and the empty string stand for none.
      sequence_start:
        type: Bool
        default: false
        doc: Whether this call starts from cleared state.
      sequence_end:
        type: Bool
        default: false
        doc: Whether the state is given up after this call.

  - object: InferenceRequest
    doc: The body of `POST /v2/models/MODEL/infer`.
    fields:
      id:
        type: Optional[String]
        doc: Comes back in the response.
      parameters:
        type: Optional[RequestParameters]
        doc: What applies to the whole call.
      inputs:
        type: Array[RequestInput]
        doc: Each of the model's inputs, in any order.
      outputs:
        type: Optional[Array[RequestOutput]]
        doc: The outputs to return, in order. None means all.

  - object: TensorMetadata
    doc: An input or output of a model.
    fields:
      name:
        type: String
        doc: The model's own name for it.
      datatype:
        type: String
        doc: The element type, such as `FP32`.
      shape:
        type: Array[Int]
        doc: Its dimensions, with -1 for each that varies.
      max_shape:
        type: Array[Int]
        doc: An upper bound on each dimension.
      labels:
        type: Optional[Array[String]]
        doc: The strings that its values or columns stand for, as in the manifest.
      description:
        type: Optional[String]
        doc: What the values must be, or what they are by default. Not in the protocol.

  - object: ModelMetadata
    doc: The answer to `GET /v2/models/MODEL`.
    fields:
      name:
        type: String
        doc: The model's name.
      versions:
        type: Array[String]
        doc: Its one version, which is the package's or else `1`.
      platform:
        type: String
        doc: Always `mlpack`.
      inputs:
        type: Array[TensorMetadata]
        doc: What a request gives.
      outputs:
        type: Array[TensorMetadata]
        doc: What it can get.
      properties:
        type: Map[String, String]
        doc: The function's `signature`, the instruction-set `variant` in use, and whether it is `stateful`.

  - object: ServerMetadata
    doc: The answer to `GET /v2`.
    fields:
      name:
        type: String
        doc: Always `mlpack`.
      version:
        type: String
        doc: The program's version.
      extensions:
        type: Array[String]
        doc: The protocol's extensions that it has.

  - object: ModelListing
    doc: An entry of the list that answers `POST /v2/repository/index`.
    fields:
      name:
        type: String
        doc: The model's name.
      version:
        type: String
        doc: Its version.
      state:
        type: String
        doc: "`READY`, or `UNAVAILABLE` once the server is stopping."
