#include "packager/tasks/encoder.h"

#include "formats/base/suggest.h"
#include "packager/tasks/picture.h"
#include "packager/tasks/text.h"

namespace mlpk::tasks {
namespace {

using import::DeclaredInput;
using ir::Fn;
using ir::Reduction;
using spec::Pooling;

struct Encoder {
  ir::FunctionPtr first;  // the stage before it
  ir::FunctionPtr model;
  ir::Port output;
};

Encoder read_encoder(Folder& folder, Task& task, const std::vector<std::string>& outputs) {
  const ModelFiles& files = folder.models();
  const std::string& path = files.encoder.empty() ? files.model : files.encoder;
  Encoder encoder;
  ir::Graph graph;
  if (contains(folder.names_in(path).inputs, "pixel_values")) {
    const ir::Port input = picture_input(folder);
    encoder.first = picture_stage(input, folder.request().options.note);
    graph = import_on(folder, path, [&](Builder&) { return ir::Port(input); });
  } else {
    const tokenizer::Tokenizer tokenizer = read_tokenizer(folder);
    const Context context = encoder_context(folder);
    encoder.first = tokenize_stage(folder, tokenizer, context, true);
    task.stages = text_stages(folder, tokenizer);
    graph = import_on_ids(folder, path, "count", context.tokens);
  }
  encoder.output = keep_output(graph, path, outputs);
  task.stages.push_back(encoder.model =
                            define_function("predict", ir::Convention::Internal, std::move(graph)));
  return encoder;
}

struct Recipe {
  Pooling pooling = Pooling::Mean;
  bool normalizes = true;
};

Pooling read_pooling(const Settings& config) {
  const std::map<std::string, Pooling> known = {{"mean", Pooling::Mean},      {"mean_tokens", Pooling::Mean},
                                                {"cls", Pooling::First},      {"cls_token", Pooling::First},
                                                {"lasttoken", Pooling::Last}, {"max", Pooling::Max},
                                                {"max_tokens", Pooling::Max}};
  constexpr std::string_view kPrefix = "pooling_mode";
  std::optional<Pooling> found;
  for (const Settings& setting : config.items()) {
    if (!setting.key().starts_with(kPrefix) || (setting.key() != kPrefix && !setting.flag(false))) continue;
    const auto mode =
        known.find(setting.key() == kPrefix ? setting.text() : setting.key().substr(kPrefix.size() + 1));
    if (mode == known.end() || found) setting.refuse("there may be one of mean, cls, lasttoken and max");
    found = mode->second;
  }
  return found.value_or(Pooling::Mean);
}

// As sentence-transformers lists its modules.
Recipe read_recipe(Folder& folder) {
  const Settings modules = folder.settings("modules.json");
  Recipe recipe = {read_pooling(folder.settings("1_Pooling/config.json")), !modules};
  Settings pooling;  // each replaces the result of those before it
  for (const Settings& module : modules.items()) {
    const std::string& type = module["type"].text();
    if (type.ends_with(".Pooling")) {
      pooling = module;
    } else if (type.ends_with(".Normalize")) {
      recipe.normalizes = true;
    } else if (!type.ends_with(".Transformer")) {
      module["type"].refuse(
          "export the model with --library-name sentence_transformers, which puts it into the ONNX file");
    }
  }
  if (pooling && !folder.spec().pooling)
    recipe.pooling = read_pooling(folder.settings(pooling["path"].text() + "/config.json", true));
  return {folder.spec().pooling.value_or(recipe.pooling),
          folder.spec().normalize.value_or(recipe.normalizes)};
}

Value normalized(Builder& b, Value x) {
  constexpr double kLeastLength = 1e-12;
  return b.div(x, b.max(b.unary(Fn::Sqrt, b.reduce(Reduction::Sum, b.mul(x, x), {0})), kLeastLength));
}

std::vector<std::string> read_labels(const Settings& names, int64_t classes) {
  if (!names) return {};
  if (std::ssize(names.items()) != classes)
    names.fail("has {} labels, but the model has {} classes", names.items().size(), classes);
  std::vector<std::string> labels(classes);
  for (const Settings& name : names.items()) {
    const int64_t index = parse_all<int64_t>(name.key()).value_or(-1);
    if (index < 0 || index >= classes) name.fail("is not for one of the model's {} classes", classes);
    labels[index] = name.text();
  }
  return labels;
}

[[noreturn]] void refuse_output(const ir::Port& output, std::string_view wanted) {
  fail(
      "the model's output {} is {}, but the task needs {}\n  build the ONNX file by itself, or wire it in an "
      "mlpack.yaml",
      quote(output.name), to_string(output.type), wanted);
}

}  // namespace

ir::Graph import_on_ids(Folder& folder, const std::string& model, const std::string& name,
                        int64_t most_tokens) {
  return folder.import(model, [&](Builder& b, const std::vector<DeclaredInput>& inputs) {
    const Value ids = b.input("input_ids", {DType::I64, {1, b.free_symbol(name, 1, most_tokens)}});
    std::map<std::string, Value> values;
    for (const DeclaredInput& input : inputs) {
      if (input.has_default) continue;
      values[input.name] = usual_input(b, input, ids, 0);
      if (input.shape && input.shape->size() == 2 && (*input.shape)[1].size)
        fail("its input {} has a fixed length\n  export it with a free one", quote(input.name));
    }
    return values;
  });
}

ir::Graph import_on(Folder& folder, const std::string& model,
                    const std::function<ir::Port(Builder&)>& make_port) {
  return folder.import(model, [&](Builder& b, const std::vector<DeclaredInput>& inputs) {
    const ir::Port port = make_port(b);
    const Value given = add_input(b, port);
    const auto fits = [](const import::DeclaredDim& dim, const Dim& size) {
      return !dim.size || size == *dim.size;
    };
    std::map<std::string, Value> values;
    for (const DeclaredInput& input : inputs) {
      if (input.has_default) continue;
      const bool is_mask = input.name == "attention_mask" && given.rank() == 2;
      if (!input.dtype || (!is_mask && (input.name != port.name || !is_float(*input.dtype))))
        refuse_input(input);
      if (input.shape && !std::ranges::equal(*input.shape, given.shape(), fits))
        fail("its input {} cannot be {}, as the preprocessor's settings say", quote(input.name),
             to_string(given.type()));
      values[input.name] = is_mask ? b.full(*input.dtype, given.shape(), 1) : b.cast(given, *input.dtype);
    }
    return values;
  });
}

ir::Port keep_output(ir::Graph& graph, const std::string& model, const std::vector<std::string>& names) {
  const std::vector<std::string> all = names_of(graph.signature.outputs);
  const std::map<std::string, Value> outputs = take_outputs(graph);
  for (const std::string& name : names) {
    if (!outputs.contains(name) || !is_float(outputs.at(name).dtype())) continue;
    Builder b(graph);
    b.output(name, b.cast(outputs.at(name), DType::F32));
    return graph.signature.outputs[0];
  }
  fail("{} has no output {}, which the task needs{}", model, joined(names, " or ", quote),
       list_line("outputs", all));
}

ir::FunctionPtr pool_stage(Folder& folder, int64_t most_tokens, int64_t width) {
  const Recipe recipe = read_recipe(folder);
  return define("pool", [&](Builder& b) {
    const Dim count = b.free_symbol("count", 1, most_tokens);
    const Value x = b.input("last_hidden_state", {DType::F32, {1, count, width}});
    const Value pooled = b.flatten(recipe.pooling == Pooling::Mean ? b.mean(x, {1})
                                   : recipe.pooling == Pooling::Max
                                       ? b.reduce(Reduction::Max, x, {1})
                                       : b.slice(x, 1, recipe.pooling == Pooling::First ? 0 : count - 1, 1));
    b.output("embedding", recipe.normalizes ? normalized(b, pooled) : pooled);
  });
}

void add_embed(Folder& folder, Task& task) {
  folder.settings("sentence_bert_config.json")["do_lower_case"].refuse_unless(
      0, "add a Lowercase normaliser to tokenizer.json instead");
  folder.settings("config_sentence_transformers.json")["default_prompt_name"].refuse_unless(
      0, "remove it, and put the prompt before each text");
  folder.settings("config_sentence_transformers.json")["truncate_dim"].refuse_unless(0);
  std::vector<std::string> outputs = {"sentence_embedding", "last_hidden_state", "token_embeddings"};
  if (folder.spec().pooling) outputs.erase(outputs.begin());
  const Encoder encoder = read_encoder(folder, task, outputs);
  const ir::Type& type = encoder.output.type;
  const bool is_pooled = encoder.output.name == "sentence_embedding";
  if (type.rank() != (is_pooled ? 2 : 3) || type.shape[0] != 1 || !type.shape.back().is_constant())
    refuse_output(encoder.output, is_pooled ? "one vector" : "a vector for each token");
  const auto finish = [&](Builder& b) {
    const Value x = b.flatten(b.input("pooled", type));
    b.output("embedding", folder.spec().normalize.value_or(false) ? normalized(b, x) : x);
  };
  const ir::FunctionPtr last =
      is_pooled ? define("pool", finish) : pool_stage(folder, type.shape[1].upper(), type.shape[2].upper());
  task.main = define_function("embed", ir::Convention::Internal, chain({encoder.first, encoder.model, last}));
}

void add_classify(Folder& folder, Task& task) {
  const Settings config = folder.settings("config.json");
  const std::string problem = config["problem_type"].text("single_label_classification");
  if (problem != "single_label_classification" && problem != "multi_label_classification")
    config["problem_type"].refuse("the task gives probabilities");
  const Encoder encoder = read_encoder(folder, task, {"logits"});
  const ir::Type& type = encoder.output.type;
  if (type.rank() != 2 || type.shape[0] != 1 || !type.shape[1].is_constant())
    refuse_output(encoder.output, "one score for each class");
  const int64_t classes = type.shape[1].upper();
  const ir::FunctionPtr last = define("probabilities", [&](Builder& b) {
    const Value x = b.flatten(b.input("logits", type));
    b.output("probabilities",
             classes == 1 || problem.starts_with("multi") ? b.unary(Fn::Sigmoid, x) : b.softmax(x, 0),
             read_labels(config["id2label"], classes));
  });
  task.main =
      define_function("classify", ir::Convention::Internal, chain({encoder.first, encoder.model, last}));
}

}  // namespace mlpk::tasks
