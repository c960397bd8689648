// Optimum's merged decoder is two graphs behind a flag. The one without a cache computes the keys and values
// of the encoder's result, and nothing else of it is kept. The one with a cache does all the decoding, from
// an empty cache on. That one has been traced on a single token, so it is given no more at a time.
#include "packager/tasks/decoder.h"

#include "formats/base/suggest.h"
#include "packager/import/states.h"
#include "packager/ir/append.h"
#include "packager/tasks/encoder.h"
#include "packager/tasks/last_position.h"

namespace mlpk::tasks {
namespace {

using import::DeclaredInput;
using Named = std::map<std::string, Value>;

// Longer chunks of a prompt are no faster, and take more memory.
constexpr int64_t kLongestChunk = 128;
constexpr const char* kFlag = "use_cache_branch";
constexpr const char* kHidden = "encoder_hidden_states";

bool is_cache(const std::string& input) {
  return input.starts_with("past") && input != "past_sequence_length";
}
bool is_cross(const std::string& name) { return name.find(".encoder.") != std::string::npos; }

ir::FunctionPtr as_part(std::string name, ir::Graph graph) {
  return define_function(std::move(name), ir::Convention::Part, std::move(graph));
}

class DecoderReader {
 public:
  DecoderReader(Folder& folder, int64_t context)
      : folder_(folder), files_(folder.models()), context_(context) {}

  Decoder read(std::optional<ir::Graph> encoder) {
    const import::Nameable& names = folder_.names_in(files_.model);
    if (!takes_cache(names)) folder_.ask_for_export(files_.model + " takes no cache of keys and values");
    const bool is_single = encoder || contains(names.inputs, kFlag) || !files_.first_step.empty();
    Decoder decoder{
        .settings = {.context = context_, .chunk = is_single ? 1 : std::min(context_, kLongestChunk)}};
    if (encoder) {
      hidden_ = keep_output(*encoder, files_.encoder, {"last_hidden_state"}).type;
      if (hidden_.rank() != 3)
        fail("{} gives {}, and no vector for each position", files_.encoder, to_string(hidden_));
      decoder.source = hidden_.shape[1];
      encoder->signature.outputs[0] = {.name = kHidden, .type = hidden_, .role = ir::Role::Stored};
      decoder.parts = {as_part("encode", std::move(*encoder)), project()};
    }
    decoder.parts.insert(decoder.parts.begin(), decode(decoder.settings.chunk));
    decoder.settings.vocabulary = decoder.parts[0]->signature().outputs[0].type.size().upper();
    return decoder;
  }

 private:
  Dim source_of(Builder& b) const {
    return hidden_.rank() == 0 ? 0
                               : b.free_symbol("source", hidden_.shape[1].lower(), hidden_.shape[1].upper());
  }

  static Value stored_input(Builder& b, const std::string& name, ir::Type type) {
    return add_input(b, {.name = name, .type = std::move(type), .role = ir::Role::Stored});
  }

  int64_t head_size() const {
    const Settings config = folder_.settings("config.json");
    const Settings stated =
        folder_.settings("genai_config.json")["model"]["decoder"]["head_size"].otherwise(config["head_dim"]);
    return stated ? stated.integer(1, INT32_MAX)
                  : config["hidden_size"].integer(1, INT32_MAX) /
                        config["num_attention_heads"].integer(1, INT32_MAX);
  }

  // [batch, heads, positions, size], in whatever order the last three have.
  ir::Type cache_type(const DeclaredInput& input, const Dim& positions) const {
    if (!input.dtype || !input.shape || input.shape->size() != 4) refuse_input(input);
    ir::Type type = {*input.dtype, {1}};
    int free = 0;
    for (const import::DeclaredDim& dim : std::span(*input.shape).subspan(1))
      type.shape.push_back(dim.size ? *dim.size : ++free == 1 ? positions : head_size());
    if (free > 2 || (free == 0 && !contains(type.shape, positions))) refuse_input(input);
    return type;
  }

  Named bind(Builder& b, const std::vector<DeclaredInput>& inputs, Value ids, const Dim& past,
             const Dim& source, bool has_cache) const {
    Named values;
    for (const DeclaredInput& input : inputs) {
      if (input.has_default) continue;
      const DType dtype = input.dtype.value_or(DType::F32);
      Value& value = values[input.name];
      if (input.name == kFlag) {
        value = b.constant(Tensor::from_ints(DType::Bool, {1}, Extents{has_cache ? 1 : 0}));
      } else if (hidden_.rank() == 0 && (input.name.starts_with("encoder") || is_cross(input.name))) {
        fail("it is a decoder for an encoder, but there is no encoder_model.onnx beside it");
      } else if (input.name == kHidden) {
        value = b.cast(stored_input(b, kHidden, {DType::F32, {1, source, hidden_.shape[2]}}), dtype);
      } else if (input.name == "encoder_attention_mask") {
        value = b.full(dtype, {1, source}, 1);
      } else if (is_cache(input.name)) {
        const ir::Type type = cache_type(input, is_cross(input.name) ? source : past);
        value = has_cache ? stored_input(b, input.name, type) : b.full(dtype, type.shape, 0);
      } else {
        value = usual_input(b, input, ids, past);
      }
    }
    return values;
  }

  // By input, the output of this model that it is given.
  std::map<std::string, std::string> presents_of(const std::string& model) const {
    std::map<std::string, std::string> presents;
    for (const auto& [output, input] :
         import::likely_states(folder_.names_in(model).outputs, folder_.names_in(files_.model).inputs))
      presents[input] = output;
    return presents;
  }

  static Value present(const Named& outputs, const std::map<std::string, std::string>& presents,
                       const std::string& input) {
    if (!presents.contains(input))
      fail("the decoder has the input {}, but no output that gives its next value", quote(input));
    return outputs.at(presents.at(input));
  }

  ir::FunctionPtr project() {
    const std::string& model = files_.first_step.empty() ? files_.model : files_.first_step;
    ir::Graph graph = folder_.import(model, [&](Builder& b, const std::vector<DeclaredInput>& inputs) {
      const Dim source = source_of(b);
      return bind(b, inputs, b.full(DType::I64, {1, 1}, 0), 0, source, false);
    });
    const Named outputs = take_outputs(graph);
    const auto presents = presents_of(model);
    Builder b(graph);
    for (const std::string& input : folder_.names_in(files_.model).inputs) {
      if (is_cache(input) && is_cross(input))
        add_output(b, cross_[input] = present(outputs, presents, input),
                   {.name = input, .role = ir::Role::Stored});
    }
    if (cross_.empty()) fail("{} takes no keys and values of the encoder's result", files_.model);
    return as_part("project", std::move(graph));
  }

  ir::FunctionPtr decode(int64_t chunk) {
    Dim count;
    Dim past;
    ir::Graph graph = folder_.import(files_.model, [&](Builder& b, const std::vector<DeclaredInput>& inputs) {
      count = b.free_symbol("count", 1, chunk);
      past = b.free_symbol("past", 0, context_ - 1);
      const Dim source = source_of(b);
      return bind(b, inputs, b.input("input_ids", {DType::I64, {1, count}}), past, source, true);
    });
    const Named outputs = take_outputs(graph);
    const auto presents = presents_of(files_.model);
    Builder b(graph);
    b.output("logits", b.scalar(DType::F32, 0));
    ir::Signature& signature = graph.signature;
    for (int i = 0; i < std::ssize(signature.inputs); ++i) {
      const ir::Port& input = signature.inputs[i];
      const Value before = graph.body.parameters[i];
      if (cross_.contains(input.name) && to_string(cross_[input.name].type()) != to_string(before.type()))
        fail("the decoder takes {} as {}, but gives it as {}", quote(input.name), to_string(before.type()),
             to_string(cross_[input.name].type()));
      if (!is_cache(input.name) || is_cross(input.name)) continue;
      signature.states.push_back({i, static_cast<int>(signature.outputs.size())});
      b.output("next " + input.name,
               appended(b, before, present(outputs, presents, input.name), past, count));
    }
    const auto logits = outputs.find("logits");
    if (logits == outputs.end() || logits->second.rank() != 3 || !logits->second.dim(2).is_constant())
      fail("{} has no output \"logits\" with a score for each token", files_.model);
    graph.body.results[0] = b.cast(b.flatten(last_position(b, logits->second, count)), DType::F32);
    signature.outputs[0].type = graph.body.results[0].type();
    return as_part("decode", std::move(graph));
  }

  // A cache that the model casts or rearranges on its way is spelled as one that is only added to.
  static Value appended(Builder& b, Value before, Value after, const Dim& past, const Dim& count) {
    const int axis = static_cast<int>(std::ranges::find(before.shape(), past) - before.shape().begin());
    if (after.rank() != before.rank() || after.dtype() != before.dtype())
      fail("a cache of the decoder is {}, but then becomes {}", to_string(before.type()),
           to_string(after.type()));
    if (base_of(after) == before) return after;
    b.require_eq(after.dim(axis), past + count, "the positions of a cache");
    return b.concat({before, b.slice(after, axis, past, count)}, axis);
  }

  Folder& folder_;
  const ModelFiles& files_;
  int64_t context_;
  ir::Type hidden_;  // of rank 0 without an encoder
  Named cross_;      // by input; of the graph of project()
};

}  // namespace

bool takes_cache(const import::Nameable& names) { return std::ranges::any_of(names.inputs, is_cache); }

Decoder read_decoder(Folder& folder, int64_t context, std::optional<ir::Graph> encoder) {
  return DecoderReader(folder, context).read(std::move(encoder));
}

}  // namespace mlpk::tasks
