// The stages between text and ids.
#pragma once

#include "packager/prelude/mlpk_settings.h"
#include "packager/tasks/building.h"
#include "packager/tasks/folder.h"
#include "packager/tokenizer/tokenizer.h"

namespace mlpk::tasks {

// The folder's. Fails where its tokenizer_config.json would have `transformers` give other ids.
tokenizer::Tokenizer read_tokenizer(Folder& folder, std::string_view chat_text = {});
tokenizer::Detokenizer read_detokenizer(Folder& folder, const tokenizer::Tokenizer& tokenizer);

struct Context {
  int64_t tokens = 0;  // 0 for as many as a text has
  bool truncates = false;
};

// From --context, or else the folder, but then no more than is usual.
int64_t context_tokens(Folder& folder, std::optional<int64_t> stated = std::nullopt);

// For an encoder: also how the folder says to truncate.
Context encoder_context(Folder& folder);

// Takes the start of the arena. `fixed_bytes` may be added to a text.
mlpk_tokenizing tokenizing(Folder& folder, const tokenizer::Tokenizer& tokenizer, Context context,
                           int64_t fixed_bytes, Arena& arena);

// An input "text", whose size is the signature's first symbol.
void add_text_input(const mlpk_tokenizing& settings, ir::Signature& signature);

// The only output: a text of at most `room` bytes, whose size is the dimension NAME_size.
void set_text_output(const std::string& name, const Dim& room, ir::Signature& signature);

// (text) -> (ids: i64[count]), or (input_ids: i64[1,count]) as a `batch`
ir::FunctionPtr tokenize_stage(Folder& folder, const tokenizer::Tokenizer& tokenizer, Context context,
                               bool batch);

// (ids: i64[count]) -> (text)
ir::FunctionPtr detokenize_stage(const tokenizer::Detokenizer& detokenizer, int64_t most_ids,
                                 bool trims = false);

// Both, for texts of any number of tokens.
std::vector<ir::FunctionPtr> text_stages(Folder& folder, const tokenizer::Tokenizer& tokenizer);

}  // namespace mlpk::tasks
