// A model's folder, up to the functions of its task. The first byte chooses its ONNX files. Each line is then
// the name of a file of settings, a space, and that file.
#include <array>
#include <filesystem>

#include "packager/ir/verifier.h"
#include "packager/tasks/task.h"
#include "tests/fuzz/fields.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/parts.h"

namespace mlpk::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr auto kSettings = std::to_array<std::string_view>(
    {"1_Pooling/config.json", "chat_template.jinja", "chat_template.json", "config.json",
     "config_sentence_transformers.json", "genai_config.json", "generation_config.json", "modules.json",
     "preprocessor_config.json", "sentence_bert_config.json", "special_tokens_map.json", "tokenizer.json",
     "tokenizer_config.json", "vocab.json"});

// The rest of this file's numbers are those of ONNX's fields.
constexpr int64_t kFloat = 1;
constexpr int64_t kInt64 = 7;
constexpr int64_t kFree = -1;

std::string input(const std::string& name, int64_t type, const Extents& sizes) {
  std::string shape;
  for (const int64_t size : sizes) shape += field(1, size == kFree ? field(2, "n") : field(1, size));
  return field(11, field(1, name) + field(2, field(1, field(1, type) + field(2, shape))));
}

// Of zeros, or of an input with those after it on the third axis.
std::string output(const std::string& name, const Extents& sizes, const std::string& before = "") {
  const std::string zeros = name + " zeros";
  std::string tensor =
      field(8, zeros) + field(2, kFloat) + field(9, std::string(4 * element_count(sizes), 0));
  for (const int64_t size : sizes) tensor += field(1, size);
  const std::string axis = field(5, field(1, "axis") + field(3, 2) + field(20, 2));
  const std::string node =
      before.empty() ? field(4, "Identity") : field(4, "Concat") + axis + field(1, before);
  return field(5, tensor) + field(1, node + field(1, zeros) + field(2, name)) + field(12, field(1, name));
}

std::string saved(std::string_view name, const std::string& graph) {
  return scratch_file(name, Bytes(field(1, 10) + field(7, graph) + field(8, field(2, 17))));
}

std::vector<spec::TaskSpec> write_models() {
  const std::string ids = input("input_ids", kInt64, {1, kFree});
  const std::string hidden = output("last_hidden_state", {1, 1, 2});
  const std::string scores = output("logits", {1, 3});
  const std::string tokens = output("logits", {1, 1, 16});
  const std::string decoder = ids + tokens + input("past_key_values.0.key", kFloat, {1, 1, kFree, kFree}) +
                              output("present.0.key", {1, 1, 1, 2}, "past_key_values.0.key");
  const std::string text = saved("text.onnx", ids + hidden);
  const std::string second =
      saved("second.onnx", decoder + input("past_key_values.0.encoder.key", kFloat, {1, 1, 1, 2}) +
                               output("present.0.encoder.key", {1, 1, 1, 2}));
  return {{.model = text},
          {.model = saved("classes.onnx", ids + scores)},
          {.model = saved("picture.onnx", input("pixel_values", kFloat, {1, kFree, kFree, kFree}) + scores)},
          {.model = saved("decoder.onnx", decoder)},
          {.model = second, .encoder = text},
          {.model = second,
           .encoder = saved("mel.onnx", input("input_features", kFloat, {1, kFree, kFree}) + hidden)},
          {.model = saved("ctc.onnx", input("input_values", kFloat, {1, kFree}) + tokens)},
          {.kind = spec::TaskKind::Mel}};
}

void read_folder(std::string_view lines) {
  static const std::vector<spec::TaskSpec> all = write_models();
  const fs::path folder = fs::path(all[0].model.value_or("")).parent_path();
  fs::create_directory(folder / "1_Pooling");
  for (const std::string_view name : kSettings) fs::remove(folder / name);

  tasks::Request request{all[take_choice(lines, all.size())]};
  request.spec.folder = folder;
  for (const std::string_view line : split(lines, '\n')) {
    const std::string_view name = line.substr(0, line.find(' '));
    if (contains(kSettings, name)) scratch_file(name, Bytes(std::string(line.substr(name.size()))));
  }
  for (const ir::FunctionPtr& function : ir::module_of({tasks::make_task(request).main}).functions) {
    if (function->has_body()) ir::verify(*function->graph);
  }
}

}  // namespace
}  // namespace mlpk::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return mlpk::fuzz::may_refuse([&] { mlpk::fuzz::read_folder(mlpk::fuzz::text_of(data, size)); });
}
