// A JSON file of settings that another program has written, such as a model's config.json.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/base/error.h"
#include "formats/value/node.h"

namespace mlpk {

// A value in such a file, or its absence. Null counts as absent. Whatever fails names the file and the key.
class Settings {
 public:
  Settings() = default;
  Settings(std::string_view bytes, const std::string& origin);  // which must hold a map or a list

  explicit operator bool() const { return node_ != nullptr && node_->kind != value::Node::Kind::Null; }
  bool is(value::Node::Kind kind) const { return node_ != nullptr && node_->kind == kind; }
  const value::Node& node() const { return *node_; }
  const std::string& key() const { return node_->key; }

  Settings operator[](std::string_view key) const;
  Settings otherwise(const Settings& other) const { return *this || !other ? *this : other; }
  std::vector<Settings> items() const;  // of a list or a map; none if it is absent

  // Each fails for another type, and for an absent value that has no default.
  const std::string& text() const;
  std::string text(std::string_view usual) const { return *this ? text() : std::string(usual); }
  int64_t integer(int64_t min, int64_t max) const;
  double real() const;
  double real(double usual) const { return *this ? real() : usual; }
  bool flag(bool usual) const;
  std::vector<int64_t> integers(int64_t min, int64_t max) const;  // one number, a list, or none
  std::vector<double> reals() const;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) const {
    throw Error(place() + " " + fmt::vformat(format, fmt::make_format_args(arguments...)));
  }

  // "FILE: KEY is VALUE, which is not supported"
  [[noreturn]] void refuse(std::string_view way_out = {}) const;

  // The above, unless it is absent, false, empty or this number.
  void refuse_unless(double neutral, std::string_view way_out = {}) const;

  std::string place() const;

 private:
  struct Document {
    std::string origin;
    value::Node root;
  };
  const value::Node& expect(value::Node::Kind kind) const;

  std::shared_ptr<const Document> document_;
  const value::Node* node_ = nullptr;
  std::string path_;
};

}  // namespace mlpk
