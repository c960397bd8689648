#include "formats/value/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"

namespace mlpk::value {
namespace {

using Kind = Node::Kind;

constexpr std::string_view kNoBreakSpace = "there is a no-break space here, but YAML takes only plain ones";

// Only JSON's spellings, and True and TRUE, are anything but strings, so `no`, `0x10` and `1x3` stay as
// written.
Node plain_scalar(const std::string& text) {
  Node node{.kind = Kind::String, .plain = true, .text = text};
  const bool is_true = text == "true" || text == "True" || text == "TRUE";
  if (is_true || text == "false" || text == "False" || text == "FALSE") {
    node.kind = Kind::Bool;
    node.integer = is_true ? 1 : 0;
  } else if (const auto integer = parse_all<int64_t>(text)) {
    node.integer = *integer;
    node.kind = Kind::Int;
  } else if (std::isfinite(node.real = parse_all<double>(text).value_or(NAN))) {
    node.kind = Kind::Float;
  }
  return node;
}

[[noreturn]] void refuse(std::string_view source, const YAML::Mark& mark, std::string_view message) {
  fail("{}:{}:{}: {}", source, mark.line + 1, mark.column + 1, message);
}

[[noreturn]] void refuse_depth(std::string_view source, const YAML::Mark& mark) {
  refuse(source, mark, fmt::format("this nests deeper than {} levels", kMaxDepth));
}

// A value as it is written. An alias adds none, but names an earlier one again.
struct Written {
  Kind kind = Kind::Null;  // String for any scalar
  YAML::Mark mark;
  bool is_plain = false;
  std::string text;
  std::vector<size_t> items;  // positions among the written values; a map's keys and values in turn
};

// Takes yaml-cpp's events. Its own tree has no limits, and LoadAll() never ends for a text such as ",".
class Recorder : public YAML::EventHandler {
 public:
  explicit Recorder(std::string_view source) : source_(source) {}

  // The first is the document.
  const std::vector<Written>& values() const { return values_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.mark = mark}, anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    add({Kind::String, mark, tag == "?", text}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end() || std::ranges::count(open_, found->second) > 0)
      refuse(source_, mark, "this alias is inside the value that it names, which is a cycle");
    link(found->second, mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::Array, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::Object, mark, anchor);
  }
  void OnSequenceEnd() override { open_.pop_back(); }
  void OnMapEnd() override { open_.pop_back(); }

 private:
  void link(size_t position, const YAML::Mark& mark) {
    if (!open_.empty()) return values_[open_.back()].items.push_back(position);
    if (std::exchange(has_document_, true)) refuse(source_, mark, "a file may hold only one document");
  }

  void add(Written value, YAML::anchor_t anchor) {
    link(values_.size(), value.mark);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = values_.size();
    values_.push_back(std::move(value));
  }

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == kMaxDepth) refuse_depth(source_, mark);
    add({kind, mark}, anchor);
    open_.push_back(values_.size() - 1);
  }

  std::string_view source_;
  std::vector<Written> values_;
  std::vector<size_t> open_;
  std::map<YAML::anchor_t, size_t> anchors_;
  bool has_document_ = false;
};

// Expands the aliases, which may double a document at each level.
class Expander {
 public:
  Expander(const std::vector<Written>& values, std::string_view source) : values_(values), source_(source) {}

  Node expand(const Written& from, const YAML::Mark& mark, int depth) {
    if (++count_ > kMaxYamlNodes)
      refuse(source_, mark, fmt::format("there are more than {} values", kMaxYamlNodes));
    if (depth >= kMaxDepth && (from.kind == Kind::Array || from.kind == Kind::Object))
      refuse_depth(source_, mark);
    Node node = from.is_plain ? plain_scalar(counted(from)) : Node{.kind = from.kind, .text = counted(from)};
    if (from.kind == Kind::Array) {
      for (const size_t item : from.items)
        node.items.push_back(expand(values_[item], values_[item].mark, depth + 1));
    }
    if (from.kind == Kind::Object) add_members(from, depth, node);
    node.line = mark.line + 1;
    node.column = mark.column + 1;
    return node;
  }

 private:
  const std::string& counted(const Written& value) {
    if ((bytes_ += value.text.size()) > kMaxExpandedYamlBytes) {
      refuse(source_, value.mark,
             fmt::format("the aliases expand to more than {} bytes of text", kMaxExpandedYamlBytes));
    }
    return value.text;
  }

  void add_members(const Written& from, int depth, Node& node) {
    for (size_t i = 0; i + 1 < from.items.size(); i += 2) {
      const Written& key = values_[from.items[i]];
      if (key.kind != Kind::String) refuse(source_, key.mark, "a key must be a string\n  put it in quotes");
      if (key.is_plain && (key.text.starts_with("\u00A0") || key.text.find(":\u00A0") != std::string::npos))
        refuse(source_, key.mark, kNoBreakSpace);
      node.add(counted(key), expand(values_[from.items[i + 1]], key.mark, depth + 1));
    }
    if (const Node* again = find_duplicate(node)) {
      Cursor(*again, source_, Unknown::Refuse)
          .fail(fmt::format("the key {} appears twice", quote(again->key)));
    }
  }

  const std::vector<Written>& values_;
  std::string_view source_;
  size_t count_ = 0;
  size_t bytes_ = 0;
};

// For these slips of pasting and typing, yaml-cpp blames what follows, and in other words.
void refuse_slips(std::string_view text, std::string_view source) {
  YAML::Mark mark = YAML::Mark::null_mark();  // before the first line
  const auto refuse_at = [&](size_t column, std::string_view message) {
    mark.column = static_cast<int>(column);
    if (column != std::string_view::npos) refuse(source, mark, message);
  };
  for (const std::string_view line : split(text, "\n")) {
    ++mark.line;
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

}  // namespace

Node parse_yaml(std::string_view text, std::string_view source) {
  if (text.size() > kMaxYamlBytes)
    fail("{} has {} bytes, and a YAML file may have {}", source, text.size(), kMaxYamlBytes);
  Recorder recorder(source);
  try {
    std::istringstream stream{std::string(text)};
    for (YAML::Parser parser(stream); parser.HandleNextDocument(recorder);) {
    }
  } catch (const YAML::Exception& error) {
    refuse_slips(text, source);
    refuse(source, error.mark, "this is not valid YAML: " + printable(error.msg));
  }
  const std::vector<Written>& values = recorder.values();
  if (values.empty()) return {.line = 1, .column = 1};
  return Expander(values, source).expand(values[0], values[0].mark, 0);
}

}  // namespace mlpk::value
