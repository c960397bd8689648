// A tokenizer.json on the first line, and then a text for the compiled tokenizer. The tables of the last few
// files are kept, so inputs that differ only in their text are fast.
#include "packager/tokenizer/tokenizer.h"

#include <map>

#include "formats/base/checked.h"
#include "formats/base/escape.h"
#include "mlpk/abi.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/fuzz/run_tokenizer.h"

namespace mlpk::fuzz {
namespace {

struct Compiled {
  tokenizer::Tokenizer forth;
  tokenizer::Detokenizer back;
};

const Compiled& compiled(const std::string& json) {
  static std::map<std::string, Compiled> known;
  if (known.contains(json)) return known.at(json);
  const Settings file(json, "tokenizer.json");
  const tokenizer::Tokenizer forth = tokenizer::make_tokenizer(file);
  const tokenizer::Detokenizer back = tokenizer::make_detokenizer(file["decoder"], forth.vocabulary);
  if (known.size() == 64) known.clear();
  return known[json] = {forth, back};
}

// Gives no ids if the text is refused.
std::vector<int64_t> encode(const tokenizer::Tokenizer& tokenizer, const std::vector<uint8_t>& text,
                            int64_t room, bool truncates) {
  const mlpk_tokenizing settings = {.longest_text = truncates ? room : std::ssize(text),
                                    .buffer_bytes = round_up(room, 8),
                                    .word_units = room,
                                    .context = room + tokenizer.special_ids,
                                    .truncates = truncates ? 1 : 0,
                                    .ids_for_a_byte = 12,
                                    .further_ids = tokenizer.special_ids};
  std::vector<uint8_t> arena(2 * settings.buffer_bytes + room * tokenizer.unit_bytes);
  std::vector<int64_t> ids(settings.context);
  int64_t count = std::ssize(text);
  const int status = run_tokenize(&settings, tokenizer.tables.data<std::byte>(), arena.data(), text.data(),
                                  &count, ids.data());
  const std::string own(text.begin(), text.end());
  MLPK_ASSERT((status == MLPK_ERROR_TEXT) == (valid_utf8(own) != own));
  MLPK_ASSERT(status != MLPK_OK || count <= settings.context);
  ids.resize(status == MLPK_OK ? count : 0);
  return ids;
}

void decode(const tokenizer::Detokenizer& detokenizer, const std::vector<int64_t>& ids) {
  const mlpk_detokenizing settings = {detokenizer.bytes_for_an_id, 0};
  std::vector<uint8_t> bytes(ids.size() * detokenizer.bytes_for_an_id);
  int64_t count = std::ssize(ids);
  if (run_detokenize(&settings, detokenizer.tables.data<std::byte>(), ids.data(), &count, bytes.data()) !=
      MLPK_OK)
    return;
  const std::string text(bytes.begin(), bytes.begin() + count);
  MLPK_ASSERT(valid_utf8(text) == text);
}

void tokenize(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  const auto& [forth, back] = compiled(std::string(input.substr(0, end)));
  const std::vector<uint8_t> text(input.begin() + std::min(end + 1, input.size()), input.end());
  const std::vector<int64_t> ids = encode(forth, text, 16 * std::ssize(text) + 64, false);
  // Too little room is a refusal, and never other ids.
  const std::vector<int64_t> cramped = encode(forth, text, std::ssize(text) + 8, false);
  MLPK_ASSERT(cramped.empty() || cramped == ids);
  encode(forth, text, std::ssize(text) / 2 + 8, true);
  decode(back, ids);
  decode(back, {text.begin(), text.end()});
}

}  // namespace
}  // namespace mlpk::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return mlpk::fuzz::may_refuse([&] { mlpk::fuzz::tokenize(mlpk::Bytes::borrow(data, size).text()); });
}
