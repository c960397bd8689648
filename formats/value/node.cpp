#include "formats/value/node.h"

#include <algorithm>
#include <set>

#include "formats/base/error.h"
#include "formats/base/suggest.h"

namespace mlpk::value {

const Node* Node::find(std::string_view name) const {
  if (kind != Kind::Object) return nullptr;
  for (const Node& member : items) {
    if (member.key == name) return &member;
  }
  return nullptr;
}

void Node::add(std::string_view name, Node member) {
  member.key = name;
  items.push_back(std::move(member));
}

Cursor Cursor::child(const Node& item) const {
  Cursor result(item, source_, unknown_);
  result.parent_ = this;
  return result;
}

Cursor Cursor::member(std::string_view name) const {
  const Node* found = expect(Node::Kind::Object).find(name);
  if (found == nullptr) fail(fmt::format("the field \"{}\" is missing", name));
  return child(*found);
}

bool Cursor::holds(Node::Kind kind) const {
  return node_->kind == kind || (kind == Node::Kind::Float && node_->kind == Node::Kind::Int) ||
         (kind == Node::Kind::String && node_->plain);
}

const Node& Cursor::expect(Node::Kind kind) const {
  if (!holds(kind)) fail_expecting(describe(kind));
  return *node_;
}

std::string Cursor::path() const {
  if (parent_ == nullptr) return "";
  const std::string outer = parent_->path();
  const Node& container = **parent_;
  if (container.kind == Node::Kind::Array)
    return fmt::format("{}[{}]", outer, node_ - container.items.data());
  return outer.empty() ? node_->key : outer + "." + node_->key;
}

void Cursor::fail(std::string_view message) const {
  if (node_->line > 0) mlpk::fail("{}:{}:{}: {}", source_, node_->line, node_->column, message);
  if (parent_ == nullptr) mlpk::fail("{}: {}", source_, message);
  mlpk::fail("{}: {}: {}", source_, printable(path()), message);
}

void Cursor::fail_expecting(std::string_view expected) const {
  fail(fmt::format("expected {}, found {}", expected, describe(node_->kind)));
}

void Cursor::fail_unknown(std::string_view what, std::string_view found,
                          std::span<const std::string_view> known) const {
  const std::vector<std::string> names(known.begin(), known.end());
  fail(fmt::format("unknown {} {}{}", what, quote(found), suggest_and_list(found, names, "known")));
}

void Cursor::check_members(std::span<const std::string_view> known) const {
  expect(Node::Kind::Object);
  if (unknown_ == Unknown::Ignore) return;
  for (const Node& member : node_->items) {
    if (std::find(known.begin(), known.end(), member.key) == known.end()) {
      child(member).fail_unknown("key", member.key, known);
    }
  }
}

std::string_view describe(Node::Kind kind) {
  switch (kind) {
    case Node::Kind::Null: return "nothing";
    case Node::Kind::Bool: return "true or false";
    case Node::Kind::Int: return "an integer";
    case Node::Kind::Float: return "a number";
    case Node::Kind::String: return "a string";
    case Node::Kind::Array: return "a list";
    case Node::Kind::Object: return "a map";
  }
  bug("a node has no kind");
}

const Node* find_duplicate(const Node& object) {
  std::set<std::string_view> seen;
  for (const Node& member : object.items) {
    if (!seen.insert(member.key).second) return &member;
  }
  return nullptr;
}

}  // namespace mlpk::value
