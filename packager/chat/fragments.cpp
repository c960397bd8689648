// The template is run on short conversations whose messages are markers, and cut at those. Longer
// conversations, and other messages, must then give what the fragments do.
#include "packager/chat/fragments.h"

#include <fmt/format.h>

#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "packager/chat/jinja.h"

namespace mlpk::chat {
namespace {

using Texts = std::vector<std::string>;

// Each added token is looked for in it, and a package has room for it beside each message.
constexpr size_t kLongestFixedText = 1 << 16;

constexpr auto kRoleNames = std::to_array({"user", "system", "assistant"});

// It has what escaping, or a change of case or of line ends, would alter.
std::string marker(size_t position) { return fmt::format("Ax{}\"<'&\\\r\n\n  zB", position); }

mlpk_role role_at(size_t position, bool has_system) {
  if (has_system && position == 0) return MLPK_ROLE_SYSTEM;
  return position % 2 == (has_system ? 1 : 0) ? MLPK_ROLE_USER : MLPK_ROLE_ASSISTANT;
}

class Finder {
 public:
  Finder(std::string_view jinja, const std::map<std::string, std::string>& tokens)
      : template_(parse_template(jinja)), tokens_(tokens) {}

  Fragments find() {
    const Texts first = around(1, false);
    result_.texts[MLPK_START_TO_USER] = first[0];
    result_.texts[MLPK_USER_TO_REPLY] = first[1];
    result_.texts[MLPK_REPLY_TO_USER] = around(3, false)[2];
    check(false);
    try {
      const Texts parts = around(2, true);
      result_.texts[MLPK_START_TO_SYSTEM] = parts[0];
      result_.texts[MLPK_SYSTEM_TO_USER] = parts[1];
      check(true);
      result_.has_system = true;
    } catch (const Error&) {
      result_.texts[MLPK_START_TO_SYSTEM] = result_.texts[MLPK_SYSTEM_TO_USER] =
          "";  // such a message is then refused
    }
    size_t bytes = 0;
    for (const std::string& text : result_.texts) bytes += text.size();
    if (bytes > kLongestFixedText)
      fail("it puts {} bytes around the messages, and the limit is {}", bytes, kLongestFixedText);
    return result_;
  }

 private:
  std::string render(const Texts& contents, bool has_system) const {
    renew_budget();
    List messages;
    for (const std::string& content : contents)
      messages.push_back(
          make_map({{"role", {std::string(kRoleNames.at(role_at(messages.size(), has_system)))}},
                    {"content", {content}}}));
    Map variables = {{"messages", make_list(messages)},
                     {"add_generation_prompt", {true}},
                     {"tools", {None()}},
                     {"documents", {None()}}};
    for (const auto& [name, text] : tokens_) variables[name] = {text};
    return template_(std::move(variables));
  }

  static Texts markers(size_t count) {
    Texts contents;
    while (contents.size() < count) contents.push_back(marker(contents.size()));
    return contents;
  }

  Texts around(size_t count, bool has_system) const {
    std::string rest = render(markers(count), has_system);
    if (valid_utf8(rest) != rest) fail("it writes what is not UTF-8");
    Texts parts;
    for (const std::string& content : markers(count)) {
      const size_t at = rest.find(content);
      if (at == std::string::npos) fail("it changes, moves or drops the text of a message");
      parts.push_back(rest.substr(0, at));
      rest.erase(0, at + content.size());
    }
    parts.push_back(rest);
    return parts;
  }

  // An earlier reply may be introduced otherwise than the one that is asked for, but the cache has what the
  // model saw.
  void check(bool has_system) {
    const size_t first_user = has_system ? 1 : 0;
    const Texts shorter = around(first_user + 3, has_system);
    const auto& texts = result_.texts;
    Texts expected = has_system ? Texts{texts[MLPK_START_TO_SYSTEM], texts[MLPK_SYSTEM_TO_USER]}
                                : Texts{texts[MLPK_START_TO_USER]};
    for (size_t count = first_user + 1; count <= first_user + 5; count += 2) {
      expected.push_back(texts[MLPK_USER_TO_REPLY]);
      if (around(count, has_system) != expected)
        fail("the text around a message depends on more than its role and the one before");
      expected.back() = shorter[first_user + 1];
      expected.push_back(texts[MLPK_REPLY_TO_USER]);
    }
    for (size_t position = 0; position < first_user + 2; ++position) {
      const auto with = [&](const std::string& content) {
        Texts contents = markers(first_user + 3);
        contents[position] = content;
        return render(contents, has_system);
      };
      const auto is_verbatim = [&](const std::string& content) {
        std::string text = with(marker(position));
        return with(content) == text.replace(text.find(marker(position)), marker(position).size(), content);
      };
      const std::string padded = " \n" + marker(position) + "\n ";
      const mlpk_role role = role_at(position, has_system);
      if (with(padded) == with(marker(position))) {
        result_.trimmed_roles |= 1 << role;
      } else if (role != MLPK_ROLE_ASSISTANT && !is_verbatim(padded)) {
        fail("it changes the white space of a message otherwise than by trimming it");
      }
      if (role != MLPK_ROLE_ASSISTANT && !is_verbatim("Hello"))
        fail("the text around a message depends on what that says");
    }
  }

  Template template_;
  const std::map<std::string, std::string>& tokens_;
  Fragments result_;
};

}  // namespace

Fragments find_fragments(std::string_view jinja, const std::map<std::string, std::string>& tokens) {
  return Finder(jinja, tokens).find();
}

}  // namespace mlpk::chat
