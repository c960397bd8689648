#include "formats/value/yaml.h"

#include <yaml-cpp/yaml.h>

#include <charconv>
#include <cmath>

#include "formats/error.h"
#include "formats/suggest.h"
#include "formats/value/json.h"

namespace mlpk::value {
namespace {

using Kind = Node::Kind;

constexpr std::string_view kNoBreakSpace = "there is a no-break space here, but YAML takes only plain ones";

template <class Number>
bool parse_number(std::string_view text, Number& number) {
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, number);
  return result.ec == std::errc() && result.ptr == end;
}

// Only JSON's spellings, and True and TRUE, are anything but strings, so `no`, `0x10` and `1x3` stay as
// written.
Node plain_scalar(const std::string& text) {
  Node node{.kind = Kind::String, .plain = true, .text = text};
  const bool is_true = text == "true" || text == "True" || text == "TRUE";
  if (is_true || text == "false" || text == "False" || text == "FALSE") {
    node.kind = Kind::Bool;
    node.integer = is_true ? 1 : 0;
  } else if (parse_number(text, node.integer)) {
    node.kind = Kind::Int;
  } else if (parse_number(text, node.real) && std::isfinite(node.real)) {
    node.kind = Kind::Float;
  }
  return node;
}

class Converter {
 public:
  explicit Converter(std::string_view source) : source_(source) {}

  [[noreturn]] void refuse(const YAML::Mark& mark, std::string_view message) const {
    fail("{}:{}:{}: {}", source_, mark.line + 1, mark.column + 1, message);
  }

  // The limits also stop an alias that refers to itself or that doubles at each level.
  Node convert(const YAML::Node& from, const YAML::Mark& mark, int depth) {
    if (++count_ > kMaxYamlNodes) refuse(mark, fmt::format("there are more than {} values", kMaxYamlNodes));
    if (depth >= kMaxDepth && (from.IsSequence() || from.IsMap())) {
      refuse(mark, fmt::format("this nests deeper than {} levels", kMaxDepth));
    }
    Node node;
    if (from.IsScalar()) {
      node =
          from.Tag() == "?" ? plain_scalar(from.Scalar()) : Node{.kind = Kind::String, .text = from.Scalar()};
    } else if (from.IsSequence()) {
      node.kind = Kind::Array;
      for (const YAML::Node& item : from) node.items.push_back(convert(item, item.Mark(), depth + 1));
    } else if (from.IsMap()) {
      node = convert_map(from, depth);
    }
    node.line = mark.line + 1;
    node.column = mark.column + 1;
    return node;
  }

 private:
  Node convert_map(const YAML::Node& from, int depth) {
    Node node{.kind = Kind::Object};
    for (const auto& member : from) {
      const YAML::Mark mark = member.first.Mark();
      if (!member.first.IsScalar()) refuse(mark, "a key must be a string\n  put it in quotes");
      const std::string& key = member.first.Scalar();
      if (member.first.Tag() == "?" &&
          (key.starts_with("\u00A0") || key.find(":\u00A0") != std::string::npos))
        refuse(mark, kNoBreakSpace);
      node.add(key, convert(member.second, mark, depth + 1));
    }
    if (const Node* again = find_duplicate(node)) {
      Cursor(*again, source_, Unknown::Refuse)
          .fail(fmt::format("the key {} appears twice", quote(again->key)));
    }
    return node;
  }

  std::string_view source_;
  size_t count_ = 0;
};

// For these slips of pasting and typing, yaml-cpp blames what follows, and in other words.
void refuse_slips(std::string_view text, const Converter& converter) {
  YAML::Mark mark;
  const auto refuse_at = [&](size_t column, std::string_view message) {
    mark.column = static_cast<int>(column);
    if (column != std::string_view::npos) converter.refuse(mark, message);
  };
  for (size_t start = 0; start < text.size(); ++mark.line) {
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    start += line.size() + 1;
    const size_t indent = line.find_first_not_of(' ');
    if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
    if (line[indent] == '\t')
      refuse_at(indent, "this line is indented with a tab, but YAML takes only spaces");
    if (line.starts_with("```"))
      refuse_at(0, "this is a Markdown fence, which is no part of YAML\n  remove it");
    const size_t gap = std::min(line.find(':'), line.size() - 1) + 1;
    for (const size_t column : {indent, gap}) {
      if (line.substr(column).starts_with("\u00A0")) refuse_at(column, kNoBreakSpace);
    }
  }
}

void emit_string(YAML::Emitter& out, const std::string& text) {
  if (plain_scalar(text).kind != Kind::String) out << YAML::DoubleQuoted;
  out << text;
}

void emit(YAML::Emitter& out, const Node& node) {
  const bool is_object = node.kind == Kind::Object;
  if (is_object || node.kind == Kind::Array) {
    if (node.items.empty()) out << YAML::Flow;
    out << (is_object ? YAML::BeginMap : YAML::BeginSeq);
    for (const Node& item : node.items) {
      if (is_object) emit_string(out, item.key);
      emit(out, item);
    }
    out << (is_object ? YAML::EndMap : YAML::EndSeq);
  } else if (node.kind == Kind::String) {
    emit_string(out, node.text);
  } else if (node.kind == Kind::Null) {
    out << YAML::Null;
  } else {
    out << print_json(node, JsonStyle::Compact);
  }
}

}  // namespace

Node parse_yaml(std::string_view text, std::string_view source) {
  Converter converter(source);
  try {
    const std::vector<YAML::Node> documents = YAML::LoadAll(std::string(text));
    if (documents.empty()) return {.line = 1, .column = 1};
    if (documents.size() > 1) converter.refuse(documents[1].Mark(), "a file may hold only one document");
    return converter.convert(documents[0], documents[0].Mark(), 0);
  } catch (const YAML::Exception& error) {
    refuse_slips(text, converter);
    converter.refuse(error.mark, "this is not valid YAML: " + printable(error.msg));
  }
}

std::string print_yaml(const Node& node) {
  YAML::Emitter out;
  emit(out, node);
  MLPK_ASSERT(out.good());
  return std::string(out.c_str()) + "\n";
}

}  // namespace mlpk::value
