// All that a decoder does to a token depends only on whether it is the first. So it is run on each at build
// time.
#include "packager/tokenizer/detokenizer.h"

#include <functional>
#include <set>

#include "formats/base/lists.h"
#include "packager/tokenizer/stages.h"

namespace mlpk::tokenizer {
namespace {

using Step = std::function<std::string(std::string token, bool is_first)>;

constexpr size_t kMostDecoders = 16;
constexpr size_t kLongestSpelling = 4096;
constexpr size_t kMostSpelt = size_t{128} << 20;  // bytes, over all tokens and steps

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos && text.size() <= kLongestSpelling;
       at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

Step word_piece(const Settings& decoder) {
  return [prefix = decoder["prefix"].text("##"), cleans = decoder["cleanup"].flag(true)](std::string token,
                                                                                         bool is_first) {
    if (!is_first) token = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
    if (!cleans) return token;
    for (const std::string_view mark : {" .", " ?", " !", " ,"})
      token = replaced(token, mark, mark.substr(1));
    token = replaced(replaced(token, " ' ", "'"), " do not", " don't");
    for (const std::string_view end : {" n't", " 'm", " 's", " 've", " 're"})
      token = replaced(token, end, end.substr(1));
    return token;
  };
}

// Once the tokens are joined, the start of the text is the first token's.
Step strip(const Settings& decoder, bool is_joined) {
  const std::string content = decoder["content"].text();
  if (content.empty()) decoder["content"].refuse();
  const int64_t start = decoder["start"].integer(0, is_joined ? 1 : kLongestSpelling);
  const int64_t stop = decoder["stop"].integer(0, is_joined ? 0 : kLongestSpelling);
  return [=](std::string token, bool is_first) {
    for (int64_t i = 0; i < start && (is_first || !is_joined) && token.starts_with(content); ++i)
      token.erase(0, content.size());
    for (int64_t i = 0; i < stop && token.ends_with(content); ++i)
      token.resize(token.size() - content.size());
    return token;
  };
}

void add_steps(const Settings& decoder, bool& is_joined, std::vector<Step>& steps) {
  const std::string& type = decoder["type"].text();
  if (steps.size() == kMostDecoders)
    decoder.fail("is beyond the {} steps that a decoder may have", kMostDecoders);
  if (type == "Sequence") {
    for (const Settings& item : decoder["decoders"].items()) add_steps(item, is_joined, steps);
  } else if (type == "Fuse") {
    is_joined = true;
  } else if (type == "Strip") {
    steps.push_back(strip(decoder, is_joined));
  } else if (is_joined) {
    decoder["type"].refuse("only a Strip can follow a Fuse or a ByteLevel");
  } else if (type == "WordPiece") {
    steps.push_back(word_piece(decoder));
  } else if (type == "ByteLevel") {
    steps.emplace_back([](const std::string& token, bool) {
      const std::string bytes = bytes_of_token(token);
      return bytes.empty() ? token : bytes;
    });
    is_joined = true;
  } else if (type == "ByteFallback") {
    steps.emplace_back([](const std::string& token, bool) {
      const std::optional<uint8_t> byte = byte_of_token(token);
      return byte ? std::string(1, static_cast<char>(*byte)) : token;
    });
  } else if (type == "Metaspace") {
    steps.emplace_back([mark = metaspace_mark(decoder), prefix = metaspace_prefix(decoder)](std::string token,
                                                                                            bool is_first) {
      return replaced(std::move(token), mark, is_first && prefix ? "" : " ");
    });
  } else if (type == "Replace") {
    if (decoder["pattern"]["String"].text("").empty()) decoder["pattern"].refuse();
    steps.emplace_back([from = decoder["pattern"]["String"].text(), to = decoder["content"].text()](
                           std::string token, bool) { return replaced(std::move(token), from, to); });
  } else {
    decoder["type"].refuse();
  }
}

}  // namespace

Detokenizer make_detokenizer(const std::vector<std::optional<Spelling>>& spellings) {
  constexpr int64_t kReplacementBytes = 3;
  Detokenizer result;
  std::string bytes;
  Words first;
  Words later;
  for (const std::optional<Spelling>& spelling : spellings) {
    if (!spelling) {
      for (Words* list : {&first, &later}) list->insert(list->end(), {MLPK_NONE, 0});
      continue;
    }
    const auto place = [&](const std::string& text, Words& list) {
      if (!bytes.ends_with(text)) bytes += text;
      list.insert(list.end(),
                  {static_cast<uint32_t>(bytes.size() - text.size()), static_cast<uint32_t>(text.size())});
      const bool is_whole =
          mlpk_utf8_valid(reinterpret_cast<const uint8_t*>(text.data()), text.size()) == text.size();
      result.bytes_for_an_id =
          std::max(result.bytes_for_an_id, std::ssize(text) * (is_whole ? 1 : kReplacementBytes));
    };
    place(spelling->later, later);
    place(spelling->first, first);
  }
  Tables tables(sizeof(mlpk_detokenizer));
  mlpk_detokenizer head = {.later = tables.list(later), .bytes = tables.string(bytes)};
  head.first = first == later ? head.later : tables.list(first);
  result.tables = tables.finish(std::as_bytes(std::span(&head, 1)));
  return result;
}

Detokenizer make_detokenizer(const Settings& decoder, const Vocabulary& vocabulary) {
  std::vector<Step> steps;
  bool is_joined = false;
  if (decoder) add_steps(decoder, is_joined, steps);
  if (!decoder)
    steps.emplace_back(
        [](const std::string& token, bool is_first) { return is_first ? token : " " + token; });
  size_t spelt = 0;
  const auto spell = [&](std::string token, bool is_first) {
    for (const Step& step : steps) {
      token = step(std::move(token), is_first);
      if (token.size() > kLongestSpelling)
        decoder.fail("makes a token longer than {} bytes", kLongestSpelling);
      if ((spelt += token.size()) > kMostSpelt)
        decoder.fail("writes more than {} bytes to spell the tokens", kMostSpelt);
    }
    return token;
  };
  // A vocabulary may have a special token's text under several ids.
  std::set<std::string> special;
  for (const AddedToken& token : vocabulary.added) {
    if (token.is_special) special.insert(token.text);
  }
  return make_detokenizer(
      mapped<std::optional<Spelling>>(vocabulary.texts, [&](const std::optional<std::string>& text) {
        return text && !special.contains(*text)
                   ? std::optional(Spelling{spell(*text, true), spell(*text, false)})
                   : std::nullopt;
      }));
}

}  // namespace mlpk::tokenizer
