#include "cli/manual/syntax.h"

#include <algorithm>

#include "formats/base/text.h"
#include "packager/compile.h"
#include "packager/target/target.h"

namespace mlpk::cli {
namespace {

bool is_literal(std::string_view word) {
  return !word.empty() && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == word.npos;
}

bool names_a_file(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  const size_t dot = name.rfind('.');
  const bool has_extension =
      dot != std::string_view::npos && dot + 1 < name.size() && name[dot + 1] >= 'a' && name[dot + 1] <= 'z';
  return has_extension || has("FILE") || has("PATH") || has("PACKAGE") || has("MODEL") || name == "OLD" ||
         name == "NEW";
}

}  // namespace

bool is_positional(const Flag& flag) { return !flag.names.starts_with('-'); }
bool takes_value(const Flag& flag) { return !std::holds_alternative<bool*>(flag.into); }
bool may_repeat(const Flag& flag) { return std::holds_alternative<Values*>(flag.into); }

Values spellings(const Flag& flag) { return mapped<std::string>(split(flag.names, ","), std::identity()); }

std::vector<Flag> positionals(const Command& command) {
  std::vector<Flag> flags = command.flags;
  std::erase_if(flags, [](const Flag& flag) { return !is_positional(flag); });
  return flags;
}

std::vector<Flag> options(const Command& command) {
  std::vector<Flag> flags = command.flags;
  std::erase_if(flags, is_positional);
  flags.push_back({"-h,--help", "", "Show the command's help", static_cast<bool*>(nullptr)});
  return flags;
}

Offer offer_for(const Flag& flag) {
  using enum Offer::Kind;
  const std::string& name = flag.value_name.empty() ? flag.names : flag.value_name;
  if (!takes_value(flag)) return {};
  if (name == "TARGET") return {Words, names_of(target::all_targets())};
  if (name == "PASS") return {Words, pass_names()};
  if (name == "DIR") return {Folders};
  if (names_a_file(name)) return {.kind = Files, .may_be_named = name.find('=') != std::string::npos};
  const Values words = mapped<std::string>(split(name, "|"), std::identity());
  return std::ranges::all_of(words, is_literal) ? Offer{Words, words} : Offer{};
}

}  // namespace mlpk::cli
