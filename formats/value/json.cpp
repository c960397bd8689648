#include "formats/value/json.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"

namespace mlpk::value {
namespace {

using nlohmann::json;
using Kind = Node::Kind;

// Builds the tree from nlohmann's SAX events. `open_` holds the containers that have not ended yet, under an
// array that receives the document.
class TreeBuilder {
 public:
  explicit TreeBuilder(std::string_view source) : source_(source) { open_.push_back({.kind = Kind::Array}); }

  Node take() { return std::move(open_.front().items.front()); }

  bool null() { return add({}); }
  bool boolean(bool value) { return add({.kind = Kind::Bool, .integer = value ? 1 : 0}); }
  bool number_integer(int64_t value) { return add({.kind = Kind::Int, .integer = value}); }
  bool number_unsigned(uint64_t value) {
    if (value > std::numeric_limits<int64_t>::max())
      return add({.kind = Kind::Float, .real = static_cast<double>(value), .text = std::to_string(value)});
    return number_integer(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string&) { return add({.kind = Kind::Float, .real = value}); }
  bool string(std::string& value) { return add({.kind = Kind::String, .text = std::move(value)}); }
  static bool binary(json::binary_t&) { return false; }
  bool key(std::string& value) {
    key_ = std::move(value);
    return true;
  }
  bool start_object(size_t) { return open(Kind::Object); }
  bool start_array(size_t) { return open(Kind::Array); }
  bool end_object() {
    if (const Node* again = find_duplicate(open_.back())) {
      fail("{}: the key {} appears twice", source_, quote(again->key));
    }
    return end_array();
  }
  bool end_array() {
    Node done = std::move(open_.back());
    open_.pop_back();
    open_.back().items.push_back(std::move(done));
    return true;
  }
  bool parse_error(size_t, const std::string&, const json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.parse_error.101] parse error at ..."
    fail("{} is not valid JSON: {}", source_, printable(message.substr(message.find(' ') + 1)));
  }

 private:
  void count() {
    if (++count_ > kMaxJsonValues) fail("{} has more than {} values", source_, kMaxJsonValues);
  }
  bool add(Node node) {
    count();
    open_.back().add(std::exchange(key_, {}), std::move(node));
    return true;
  }
  bool open(Node::Kind kind) {
    count();
    if (open_.size() > kMaxDepth) fail("{} nests deeper than {} levels", source_, kMaxDepth);
    open_.push_back({.kind = kind, .key = std::exchange(key_, {})});
    return true;
  }

  std::string_view source_;
  std::string key_;
  std::vector<Node> open_;
  size_t count_ = 0;
};

std::string string_text(const std::string& text) { return printable_json(json(valid_utf8(text)).dump()); }

bool is_container(const Node& node) { return node.kind == Kind::Array || node.kind == Kind::Object; }

void print(const Node& node, JsonStyle style, size_t depth, std::string& out);

// A list of scalars, such as a shape, stays on one line.
void print_container(const Node& node, JsonStyle style, size_t depth, std::string& out) {
  const bool indented = style == JsonStyle::Indented;
  const bool is_array = node.kind == Kind::Array;
  const bool broken = indented && !node.items.empty() &&
                      (!is_array || std::any_of(node.items.begin(), node.items.end(), is_container));
  out += is_array ? '[' : '{';
  for (const Node& item : node.items) {
    if (&item != node.items.data()) out += indented && !broken ? ", " : ",";
    if (broken) out.append("\n").append(2 * (depth + 1), ' ');
    if (!is_array) out.append(string_text(item.key)).append(indented ? ": " : ":");
    print(item, style, depth + 1, out);
  }
  if (broken) out.append("\n").append(2 * depth, ' ');
  out += is_array ? ']' : '}';
}

void print(const Node& node, JsonStyle style, size_t depth, std::string& out) {
  switch (node.kind) {
    case Kind::Null: out += "null"; break;
    case Kind::Bool: out += node.integer != 0 ? "true" : "false"; break;
    case Kind::Int: out += std::to_string(node.integer); break;
    case Kind::Float:
      if (!std::isfinite(node.real)) fail("\"{}\" is {}, which JSON cannot hold", node.key, node.real);
      out += json(node.real).dump();
      break;
    case Kind::String: out += string_text(node.text); break;
    case Kind::Array:
    case Kind::Object: print_container(node, style, depth, out); break;
  }
}

}  // namespace

Node parse_json(std::string_view text, std::string_view source) {
  // The parser would take it for the end of the text.
  if (const size_t at = text.find('\0'); at != std::string_view::npos)
    fail("{} is not valid JSON: byte {} is a NUL", source, at);
  TreeBuilder builder(source);
  const bool parsed = json::sax_parse(text.begin(), text.end(), &builder);
  MLPK_ASSERT(parsed);
  return builder.take();
}

std::string print_json(const Node& node, JsonStyle style) {
  std::string out;
  print(node, style, 0, out);
  if (style == JsonStyle::Indented) out += '\n';
  return out;
}

}  // namespace mlpk::value
