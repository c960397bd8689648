#include "packager/emit/places.h"

#include <array>

#include "packager/ctext/c_text.h"

namespace mlpk::emit {
namespace {

struct Macro {
  std::string_view word;
  std::string_view value;  // with the number in it
};

// By kind. The names are pasted, so that no other macro can change them.
constexpr auto kMacros = std::to_array<Macro>({{"input", "((const uint8_t*)frame->inputs[{}])"},
                                               {"output", "((uint8_t*)frame->outputs[{}])"},
                                               {"tensor", "(frame->arena + {})"},
                                               {"weight", "(frame->weights + {})"},
                                               {"dim", "frame->dims[{}]"}});

}  // namespace

// Exporters put the whole path of modules in front, so the end says the most.
std::string word_for(std::string_view name) {
  constexpr size_t kLongest = 64;
  const std::string word = c_word(name.substr(name.size() - std::min(name.size(), kLongest)));
  const size_t first = word.find_first_not_of('_');
  return first == std::string::npos ? "unnamed" : word.substr(first);
}

std::string Places::of(Kind kind, const std::string& name, int64_t number) {
  const Macro& macro = kMacros[static_cast<size_t>(kind)];
  std::string& word = words_[{kind, name, number}];
  if (word.empty()) {
    word = scopes_[kind].add_exactly(word_for(name));
    definitions_[kind] += fmt::format("\n#define mlpk_at_{}_{} {}", macro.word, word, number);
  }
  return fmt::format("MLPK_{}({})", upper_case(macro.word), word);
}

std::string Places::size(const ir::Dim& dim) {
  return to_c(dim, [&](const ir::Symbol& symbol) { return of(symbol); });
}

SourceFile Places::header(const std::string& prefix) const {
  CText out(fmt::format("Where the functions of {} find their tensors, weights and dimensions.", prefix));
  for (const auto& [kind, lines] : definitions_) {
    const Macro& macro = kMacros[static_cast<size_t>(kind)];
    const std::string number = fmt::format("mlpk_at_{}_##name", macro.word);
    out.line("\n#define MLPK_{}(name) {}{}", upper_case(macro.word),
             fmt::format(fmt::runtime(macro.value), number), lines);
  }
  return {prefix + "_places.h", out.text()};
}

}  // namespace mlpk::emit
