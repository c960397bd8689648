#include "packager/tasks/task.h"

#include "formats/base/file_kind.h"
#include "packager/tasks/decoder.h"
#include "packager/tasks/encoder.h"
#include "packager/tasks/generate.h"
#include "packager/tasks/mel.h"
#include "packager/tasks/picture.h"
#include "packager/tasks/speech.h"
#include "packager/tasks/text.h"

namespace mlpk::tasks {
namespace {

using spec::TaskKind;

constexpr int64_t kUsualPositions = 4096;

TaskKind likely_kind(Folder& folder) {
  const ModelFiles& files = folder.models();
  if (files.model.empty()) return TaskKind::Tokenize;
  const import::Nameable& first = folder.names_in(files.encoder.empty() ? files.model : files.encoder);
  const import::Nameable& last = folder.names_in(files.model);
  if (contains(first.inputs, "input_features") || contains(first.inputs, "input_values"))
    return TaskKind::Transcribe;
  const std::vector<Settings> classes = folder.settings("config.json")["architectures"].items();
  const std::string name = classes.empty() ? "" : classes[0].text();
  const bool is_language_model =
      name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel") || !files.encoder.empty();
  if (contains(last.outputs, "logits"))
    return takes_cache(last) || is_language_model ? TaskKind::Generate : TaskKind::Classify;
  return TaskKind::Embed;
}

void add_text_stage(Folder& folder, TaskKind kind, Task& task) {
  const spec::TaskSpec& spec = folder.spec();
  const tokenizer::Tokenizer tokenizer = read_tokenizer(folder);
  const std::vector<ir::FunctionPtr> both = text_stages(folder, tokenizer);
  task.main = both[kind == TaskKind::Tokenize ? 0 : 1];
  if (kind != TaskKind::Tokenize) return;
  task.stages = {both[1]};
  if (spec.batch) {
    task.main = tokenize_stage(folder, tokenizer, encoder_context(folder), true);
  } else if (spec.context || spec.truncate.value_or(false)) {
    task.main =
        tokenize_stage(folder, tokenizer, {context_tokens(folder), spec.truncate.value_or(false)}, false);
  }
}

int64_t positive(std::optional<int64_t> number, std::string_view key) {
  if (!number || *number < 1 || *number > import::kMaxBound)
    fail("the stage needs a `{}` from 1 to {}", key, import::kMaxBound);
  return *number;
}

}  // namespace

Task make_task(const Request& request) {
  const spec::TaskSpec& spec = request.spec;
  Task task;
  Folder folder(request, task);
  const TaskKind kind = spec.kind ? *spec.kind : likely_kind(folder);
  if (!spec.kind && kind == TaskKind::Tokenize) {
    if (spec.folder) refuse_model_folder(*spec.folder);
    if (!folder.has("tokenizer.json"))
      fail("{} has no ONNX file, no tokenizer.json and no mlpack.yaml", spec.folder.value_or("the task"));
    folder.note("there is no ONNX file, so the package has only the tokenizer");
  }
  if (kind <= TaskKind::Transcribe && folder.models().model.empty())
    fail("the task {} needs an ONNX file, and {}", value::key_of(kind),
         spec.folder ? *spec.folder + " has none" : "has no `model`");
  switch (kind) {
    case TaskKind::Embed: add_embed(folder, task); break;
    case TaskKind::Classify: add_classify(folder, task); break;
    case TaskKind::Generate: add_generate(folder, task); break;
    case TaskKind::Transcribe: add_transcribe(folder, task); break;
    case TaskKind::Tokenize:
    case TaskKind::Detokenize: add_text_stage(folder, kind, task); break;
    case TaskKind::Picture: task.main = picture_stage(picture_input(folder), request.options.note); break;
    case TaskKind::Pool:
      task.main = pool_stage(folder, positive(spec.context.value_or(kUsualPositions), "context"),
                             positive(spec.width, "width"));
      break;
    case TaskKind::Mel: task.main = mel_stage(read_mel(folder)); break;
    case TaskKind::Ctc:
      task.main = ctc_stage(folder, positive(spec.context.value_or(kUsualPositions), "context"), 0);
      break;
  }
  if (spec.context && contains(task.main->signature().inputs, ir::Role::Picture, &ir::Port::role))
    fail("--context is for text and speech, but the model takes a picture");
  return task;
}

}  // namespace mlpk::tasks
