#include "formats/data/settings.h"

#include <fmt/format.h>

#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/data/json_tensors.h"
#include "formats/value/json.h"

namespace mlpk {

namespace {

using Kind = value::Node::Kind;

// Each item has a copy of the path to it.
std::string as_step(std::string_view key) {
  constexpr size_t kShown = 80;
  return std::string(key.substr(0, kShown)) + (key.size() > kShown ? "..." : "");
}

}  // namespace

Settings::Settings(std::string_view bytes, const std::string& origin) {
  if (bytes.starts_with("version https://git-lfs"))
    mlpk::fail("{} is a Git LFS pointer, and not the file itself\n  fetch it with git lfs pull", origin);
  document_ = std::make_shared<const Document>(
      Document{origin, parse_loose_json(decode_text(bytes, origin), origin)});
  node_ = &document_->root;
  if (!is(Kind::Array)) expect(Kind::Object);
}

std::string Settings::place() const {
  const std::string origin = document_ ? document_->origin : "the folder";
  return path_.empty() ? origin : fmt::format("{}: {}", origin, printable(path_));
}

const value::Node& Settings::expect(Kind kind) const {
  if (!*this) fail("is missing");
  if (!is(kind) && !(kind == Kind::Float && is(Kind::Int)))
    fail("must be {}, but is {}", describe(kind), describe(node_->kind));
  return *node_;
}

Settings Settings::operator[](std::string_view key) const {
  Settings member = *this;
  member.node_ = *this ? expect(Kind::Object).find(key) : nullptr;
  member.path_.append(path_.empty() ? "" : ".").append(as_step(key));
  return member;
}

std::vector<Settings> Settings::items() const {
  std::vector<Settings> all;
  if (!*this) return all;
  for (const value::Node& node : (is(Kind::Object) ? *node_ : expect(Kind::Array)).items) {
    Settings item = *this;
    item.node_ = &node;
    item.path_ += is(Kind::Object) ? (path_.empty() ? "" : ".") + as_step(node.key)
                                   : "[" + std::to_string(all.size()) + "]";
    all.push_back(std::move(item));
  }
  return all;
}

const std::string& Settings::text() const { return expect(Kind::String).text; }

int64_t Settings::integer(int64_t min, int64_t max) const {
  const int64_t number = expect(Kind::Int).integer;
  if (number < min || number > max) fail("is {}, but must be from {} to {}", number, min, max);
  return number;
}

double Settings::real() const {
  return is(Kind::Int) ? static_cast<double>(node_->integer) : expect(Kind::Float).real;
}

bool Settings::flag(bool usual) const { return *this ? expect(Kind::Bool).integer != 0 : usual; }

std::vector<int64_t> Settings::integers(int64_t min, int64_t max) const {
  return mapped<int64_t>(*this && !is(Kind::Array) ? std::vector{*this} : items(),
                         [&](const Settings& item) { return item.integer(min, max); });
}

std::vector<double> Settings::reals() const {
  return mapped<double>(*this && !is(Kind::Array) ? std::vector{*this} : items(),
                        [](const Settings& item) { return item.real(); });
}

void Settings::refuse(std::string_view way_out) const {
  constexpr size_t kShown = 80;
  if (!*this) fail("is missing");
  const std::string shown = value::print_json(*node_, value::JsonStyle::Compact);
  fail("is {}{}, which is not supported{}{}", printable(shown.substr(0, kShown)),
       shown.size() > kShown ? "..." : "", way_out.empty() ? "" : "\n  ", way_out);
}

void Settings::refuse_unless(double neutral, std::string_view way_out) const {
  if (!*this) return;
  const bool is_number = is(Kind::Int) || is(Kind::Float);
  if (is_number ? real() != neutral : node_->integer != 0 || !node_->text.empty() || !node_->items.empty())
    refuse(way_out);
}

}  // namespace mlpk
