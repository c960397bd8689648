#include "packager/tasks/folder.h"

#include <filesystem>

#include "formats/base/paths.h"
#include "formats/base/suggest.h"

namespace mlpk::tasks {
namespace {

namespace fs = std::filesystem;

// Exporters name a file STEM.onnx, or STEM_ENDING.onnx for another precision. Longer stems come first.
constexpr auto kStems = std::to_array<std::string_view>(
    {"decoder_model_merged", "decoder_with_past_model", "decoder_model", "encoder_model", "model"});

constexpr size_t kLargestSettings = size_t{128} << 20;

using ByStem = std::map<std::string, std::string>;

std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> files = paths_in(folder);
  std::erase_if(files, std::not_fn(file_exists));
  return files;
}

// A file with a name of its own has that as its ending.
std::map<std::string, ByStem> onnx_files(const fs::path& folder) {
  std::map<std::string, ByStem> by_ending;
  for (const fs::path& place : {folder, folder / "onnx"}) {
    for (const std::string& file : files_in(place)) {
      const std::string name = path_stem(file);
      if (path_extension(file) != ".onnx" || name.starts_with('.')) continue;
      const auto* stem = std::ranges::find_if(kStems, [&](std::string_view one) {
        return name.starts_with(one) &&
               (name.size() == one.size() || contains(std::string_view("_-."), name[one.size()]));
      });
      const bool is_known = stem != kStems.end();
      by_ending[is_known ? name.substr(std::min(stem->size() + 1, name.size())) : name].emplace(
          is_known ? *stem : "model", file);
    }
  }
  return by_ending;
}

ModelFiles choose(ByStem files) {
  ModelFiles chosen{.encoder = files["encoder_model"]};
  for (const char* stem : {chosen.encoder.empty() ? "model" : "", "decoder_model_merged",
                           "decoder_with_past_model", "decoder_model"}) {
    if (chosen.model.empty()) chosen.model = files[stem];
  }
  if (chosen.model == files["decoder_with_past_model"]) chosen.first_step = files["decoder_model"];
  if (chosen.model.empty()) chosen.model = std::exchange(chosen.encoder, "");
  return chosen;
}

std::string for_shell(const std::string& word) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<uint8_t>(c)) != 0 || contains(std::string_view("/._-+@:,"), c);
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  return "'" + joined(split(word, "'"), R"('\'')") + "'";
}

// Optimum cannot tell it from a local folder.
std::string export_task(const Settings& config, bool has_modules) {
  const std::vector<Settings> classes = config["architectures"].items();
  const std::string name = classes.empty() || has_modules ? "" : classes[0].text();
  if (name.ends_with("ForSequenceClassification")) return "text-classification";
  if (name.ends_with("ForTokenClassification")) return "token-classification";
  if (name.ends_with("ForQuestionAnswering")) return "question-answering";
  if (name.ends_with("ForObjectDetection")) return "object-detection";
  if (name.ends_with("ForImageClassification")) return "image-classification";
  if (name.ends_with("ForCTC")) return "automatic-speech-recognition";
  if (name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel")) return "text-generation-with-past";
  if (!name.ends_with("ForConditionalGeneration")) return "feature-extraction";
  return config["num_mel_bins"] ? "automatic-speech-recognition-with-past" : "text2text-generation-with-past";
}

}  // namespace

void Folder::note(const std::string& text) const {
  if (request_.options.note) request_.options.note(text);
}

std::string Folder::path_of(const std::string& name) const {
  const spec::TaskSpec& own = spec();
  const std::map<std::string, std::optional<std::string>> given = {
      {"config.json", own.config},
      {"tokenizer.json", own.tokenizer},
      {"vocab.json", own.tokenizer},
      {"preprocessor_config.json", own.preprocessor},
      {"generation_config.json", own.generation},
      {"chat_template.jinja", own.chat_template}};
  if (const auto found = given.find(name); found != given.end() && found->second)
    return found->second.value_or("");
  if (!own.folder) return "";
  for (const fs::path& place : {fs::path(*own.folder), fs::path(*own.folder) / "onnx"}) {
    if (std::string path = place / name; file_exists(path)) return path;
  }
  return "";
}

std::optional<std::string> Folder::text(const std::string& name) {
  const std::string path = path_of(name);
  if (path.empty()) return std::nullopt;
  if (!contains(task_.settings, path)) task_.settings.push_back(path);
  const Bytes bytes = map_file(path);
  if (bytes.size() > kLargestSettings)
    fail("{} has {} bytes, but a file of settings may have {}", path, bytes.size(), kLargestSettings);
  return decode_text(bytes.text(), path);
}

Settings Folder::settings(const std::string& name, bool needed) {
  if (!settings_.contains(name)) {
    const std::optional<std::string> content = text(name);
    settings_[name] = content ? Settings(*content, path_of(name)) : Settings();
  }
  if (needed && !settings_[name]) {
    if (!spec().folder) fail("the task needs a {}\n  name it, or give the `folder` that has it", name);
    fail("{} has no {}\n  {}", *spec().folder, name,
         name == "tokenizer.json" ? "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER) writes it"
                                  : "copy it from the folder that the model was exported from");
  }
  return settings_[name];
}

void Folder::ask_for_export(const std::string& problem) {
  std::string folder = spec().folder.value_or("FOLDER");
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  if (settings("config.json")["pretrained_cfg"])
    fail(
        "{}\n  it is a model of timm: load it there, and give it to mlpack_aot.build(module, "
        "example_inputs=...)",
        problem);
  const bool has_modules = has("modules.json");
  const std::string output = for_shell(folder + "/onnx");
  fail(
      "{}\n  export it, and build again:\n    pip install 'optimum-onnx[onnxruntime]'\n"
      "    optimum-cli export onnx --model {} --task {}{} {}",
      problem, for_shell(folder), export_task(settings("config.json"), has_modules),
      has_modules ? " --library-name transformers" : "", output);
}

ModelFiles Folder::find_models() {
  if (spec().model || !spec().folder) return {spec().model.value_or(""), spec().encoder.value_or("")};
  const std::string folder = spec().folder.value_or("");
  const std::map<std::string, ByStem> all = onnx_files(folder);
  for (const fs::path file : files_in(folder)) {
    const std::string extension = path_extension(file.string());
    if (all.empty() && contains(std::array{".safetensors", ".bin", ".pt", ".h5", ".msgpack"}, extension))
      ask_for_export(fmt::format("{} has {}, but no ONNX file", folder, file.filename().string()));
  }
  std::vector<std::string> endings;
  for (const auto& [ending, files] : all) {
    if (!ending.empty()) endings.push_back(ending);
  }
  if (spec().onnx) {
    const std::string wanted = *spec().onnx;
    for (const auto& [ending, files] : all) {
      if (ending == wanted || contains(files, fs::path(wanted).filename(),
                                       [](const auto& file) { return fs::path(file.second).filename(); }))
        return choose(files);
    }
    fail("--onnx is {}, but no ONNX file in {} has a name that ends so{}", quote(wanted), folder,
         endings.empty() ? "" : suggest_and_list(wanted, endings, "endings"));
  }
  if (all.size() <= 1) return all.empty() ? ModelFiles() : choose(all.begin()->second);
  const auto plain = all.contains("") ? all.find("") : all.find("fp32");
  if (plain == all.end())
    fail("{} has several ONNX files, and none is the plain one\n  choose with --onnx ENDING{}", folder,
         list_line("endings", endings));
  const ModelFiles chosen = choose(plain->second);
  std::erase(endings, plain->first);
  note(fmt::format("the folder has several precisions, and {} is taken\n  pick another with --onnx ENDING{}",
                   chosen.model, list_line("endings", endings)));
  return chosen;
}

const ModelFiles& Folder::models() {
  if (!models_) models_ = find_models();
  return *models_;
}

const import::Nameable& Folder::names_in(const std::string& model) {
  if (!names_.contains(model)) names_[model] = import::nameable_in(model, std::nullopt);
  return names_[model];
}

ir::Graph Folder::import(const std::string& model, Bind bind) {
  import::Options options{
      .note = request_.options.note, .bounds = request_.options.bounds, .bind = std::move(bind)};
  std::erase_if(options.bounds, [&](const auto& bound) {
    return bound.first != import::kEveryValue && !contains(names_in(model).values, bound.first);
  });
  import::Model imported = std::move(import::import_models({model}, options).at(0));
  ir::Graph graph = std::move(imported.graph);
  if (draws_random(graph.signature))
    fail("{} draws random numbers, which a task's model may not\n  export it for inference", model);
  if (!contains(task_.models, model, &import::Model::path)) task_.models.push_back(std::move(imported));
  return graph;
}

}  // namespace mlpk::tasks
