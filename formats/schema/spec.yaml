doc: What `mlpack build` is asked to make.
namespace: mlpk::spec
declarations:
  - enum: Optimize
    doc: What the build favours.
    values:
      Speed: {number: 0, doc: The fastest code.}
      Size: {number: 1, doc: The smallest code and weights.}

  - enum: WeightFormat
    doc: A narrower type for float weights.
    values:
      F16: {number: 0, doc: float16.}
      Bf16: {number: 1, doc: bfloat16.}
      Int8: {number: 2, doc: "Bytes, with a scale for each output channel."}
      Int4: {number: 3, doc: "Four bits, with a scale for each 32 weights."}

  - enum: ActivationFormat
    doc: A type for a float model's activations.
    values:
      Int8: {number: 0, doc: "Bytes, with ranges that are found from data."}

  - enum: Precision
    doc: The type of the operands of float products.
    values:
      F32: {number: 0, doc: float32.}
      Bf16: {number: 1, doc: "bfloat16, with sums in float32."}

  - enum: Binding
    doc: A language other than C for which the package holds typed calls.
    values:
      Rust: {number: 0, doc: A `no_std` crate.}
      Js: {number: 1, doc: "For the target `wasm32`, a linked module and an ES module that calls it."}

  - enum: ChannelOrder
    doc: The order of a model's colour channels. Alpha, if there is one, comes last.
    values:
      Rgb: {number: 0, doc: Red first.}
      Bgr: {number: 1, doc: "Blue first, as OpenCV and Caffe have it."}

  - enum: ImageLayout
    doc: Where a picture's channels lie in a tensor.
    values:
      Nchw: {number: 0, doc: Before the rows and columns.}
      Nhwc: {number: 1, doc: After them.}

  - enum: Resize
    doc: How a picture of other proportions gets a model's size.
    values:
      Stretch: {number: 0, doc: "All of it is kept, and its proportions change."}
      Crop: {number: 1, doc: Its middle fills the input.}
      Pad: {number: 2, doc: All of it is centred between black bars.}

  - enum: Filter
    doc: How the pixels of a resized picture are computed. Each means what it does in Pillow.
    values:
      Bilinear: {number: 0, doc: "A triangle, which is widened for shrinking."}
      Bicubic: {number: 1, doc: "Catmull-Rom's cubic, likewise."}
      Lanczos: {number: 2, doc: "A sinc of three lobes, likewise."}
      Nearest: {number: 3, doc: The nearest pixel.}

  - object: Preprocessing
    doc: How a picture or a recording becomes an input. A
      pixel of 0 to 255 becomes (pixel * scale - mean) / std.
    fields:
      scale:
        type: Optional[Float]
        doc: What a pixel is multiplied by (`--scale`).
      mean:
        type: Array[Float]
        default: []
        doc: What is then subtracted (`--mean`). One number, or one for each channel in the model's order.
      std:
        type: Array[Float]
        default: []
        doc: What it is then divided by (`--std`), in the same form.
      channel_order:
        type: Optional[ChannelOrder]
        doc: The model's order (`--channel-order`). The default is `rgb`.
      layout:
        type: Optional[ImageLayout]
        doc: Where the channels lie (`--layout`). By default the input's shape says.
      resize:
        type: Optional[Resize]
        doc: How a picture gets the input's size (`--resize`). The default is `stretch`.
      shortest_edge:
        type: Optional[Int]
        doc: In place of `resize`, the length that the picture's shorter side gets before its middle is cut out
          (`--shortest-edge`).
      filter:
        type: Optional[Filter]
        doc: The filter for that (`--filter`). The default is `bilinear`.
      sample_rate:
        type: Optional[Int]
        doc: The samples a second to which a recording is converted (`--sample-rate`).

  - enum: TaskKind
    doc: A whole task, or from `tokenize` on, one stage of one.
    values:
      Embed: {number: 0, doc: From a text or a picture to a vector.}
      Classify: {number: 1, doc: From a text or a picture to probabilities.}
      Generate: {number: 2, doc: From a text to a reply.}
      Transcribe: {number: 3, doc: From samples to text.}
      Tokenize: {number: 4, doc: From a text to ids.}
      Detokenize: {number: 5, doc: From ids to text.}
      Picture: {number: 6, doc: From a picture to a model's input.}
      Pool: {number: 7, doc: From a vector for each token to one.}
      Mel: {number: 8, doc: From samples to a window of log-mel features.}
      Ctc: {number: 9, doc: From logits for each frame to text.}

  - enum: Pooling
    doc: How the vectors of a text's tokens become one.
    values:
      Mean: {number: 0, doc: Their mean.}
      First: {number: 1, doc: "The first, which is that of `[CLS]`."}
      Last: {number: 2, doc: The last.}
      Max: {number: 3, doc: The largest of each element.}

  - object: TaskSpec
    doc: A function that is made from the files of a model's folder. Whatever is not given is read from `folder`.
    fields:
      kind:
        type: Optional[TaskKind]
        doc: What it does (`--task`). The default is what the model's inputs and outputs are for.
      folder:
        type: Optional[String]
        doc: A model's folder.
      onnx:
        type: Optional[String]
        doc: The ending of the names of its ONNX files, such as `quantized` (`--onnx`).
      context:
        type: Optional[Int]
        doc: The most tokens (`--context`), or for a CTC model the most seconds, or for `ctc` the most frames.
      model:
        type: Optional[String]
        doc: The ONNX file, which is the decoder if there is an encoder.
      encoder:
        type: Optional[String]
        doc: The ONNX file of that decoder's encoder.
      config:
        type: Optional[String]
        doc: A `config.json`.
      tokenizer:
        type: Optional[String]
        doc: A `tokenizer.json`, or for CTC a `vocab.json`.
      preprocessor:
        type: Optional[String]
        doc: A `preprocessor_config.json`.
      generation:
        type: Optional[String]
        doc: A `generation_config.json`.
      chat_template:
        type: Optional[String]
        doc: A file of Jinja.
      chat:
        type: Bool
        default: true
        doc: False leaves the folder's chat template out.
      truncate:
        type: Optional[Bool]
        doc: Whether tokens beyond the context are dropped.
      pooling:
        type: Optional[Pooling]
        doc: For `embed` and `pool`.
      normalize:
        type: Optional[Bool]
        doc: Whether their result gets the length 1.
      width:
        type: Optional[Int]
        doc: "For `pool`: the length of the vectors."
      batch:
        type: Bool
        default: false
        doc: "For `tokenize`: whether it gives `input_ids: i64[1,count]`, as models take them."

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
      preprocessing:
        type: Map[String, Preprocessing]
        default: {}
        doc: What to record for pictures and recordings, by input name. The key `*` is for each input that can
          use it.
      features:
        type: Map[String, Array[String]]
        default: {}
        doc: The names of a table's columns (`--features`), by input name. The key `*` is for the one input that
          has as many columns.
      weights:
        type: Optional[WeightFormat]
        doc: What a float model's large weights are narrowed to (`--weights`).
      precision:
        type: Optional[Precision]
        doc: What products are computed in (`--precision`). None means `f32`.
      stream:
        type: Optional[String]
        doc: The dimension along which successive calls continue one signal (`--stream`).
      bounds:
        type: Map[String, Int]
        default: {}
        doc: The most for sizes that depend on the data (`--bound`), by the name of a value. The key `*` is for each
          that has no bound of its own.
      task:
        type: Optional[TaskKind]
        doc: A folder's task (`--task`).
      context:
        type: Optional[Int]
        doc: Its context (`--context`).
      onnx:
        type: Optional[String]
        doc: The ending of the names of its ONNX files (`--onnx`).
      pictures:
        type: Optional[Bool]
        doc: Whether an input with settings for pictures brings a function on pictures (`--pictures`). None means that
          it does, unless a target is a microcontroller.
      quantize:
        type: Optional[ActivationFormat]
        doc: What a float model's activations are quantised to (`--quantize`).
      integer_io:
        type: Bool
        default: false
        doc: Whether its float inputs and outputs become int8 too (`--integer-io`).
      max_error:
        type: Optional[Float]
        doc: The error that calibration may leave in an output, as a share (`--max-error`).
