#include "packager/compose/spec_file.h"

#include <algorithm>
#include <filesystem>

#include "formats/base/file.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/value/yaml.h"

namespace mlpk::compose {
namespace {

namespace fs = std::filesystem;

// The flag that starts there, if any does.
std::string_view flag_at(std::string_view text, size_t at) {
  if ((at > 0 && text[at - 1] != ' ') || !text.substr(at).starts_with("--")) return {};
  return text.substr(at, text.find_first_not_of("-abcdefghijklmnopqrstuvwxyz", at) - at);
}

// "set it with --dim batch=N" becomes "set it with `dims: {batch: N}`".
std::string with_keys(std::string_view message) {
  std::string text;
  for (size_t at = 0; at < message.size();) {
    const std::string_view flag = flag_at(message, at);
    const Key key = key_for(flag);
    if (key.name.empty()) {
      text += message[at++];
      continue;
    }
    at += flag.size();
    std::string_view word = message.substr(at, message.find_first_of(" \n", at + 1) - at);
    while (word.ends_with(',') || word.ends_with('?')) word.remove_suffix(1);
    const size_t equals = word.rfind('=');
    if (key.is_map && word.starts_with(' ') && equals != std::string_view::npos) {
      text += fmt::format("`{}: {{{}: {}}}`", key.name, word.substr(1, equals - 1), word.substr(equals + 1));
      at += word.size();
    } else {
      text += fmt::format("`{}`", key.name);
    }
  }
  return text;
}

std::string near_files(const fs::path& wanted) {
  const auto names =
      mapped<std::string>(paths_in(folder_of(wanted)), [](const fs::path& path) { return path.filename(); });
  return did_you_mean(wanted.filename().string(), names);
}

}  // namespace

Place Place::operator[](std::string_view key) const {
  const value::Node* member = node_->find(key);
  return member == nullptr ? *this : Place(*file_, *member);
}

Place Place::item(size_t index) const {
  return index < node_->items.size() ? Place(*file_, node_->items[index]) : *this;
}

std::vector<std::string> Place::keys_of(std::string_view key) const {
  return has(key) ? mapped<std::string>(node_->find(key)->items, &value::Node::key)
                  : std::vector<std::string>();
}

void Place::check_name(const std::string& name, const std::vector<std::string>& names,
                       std::string_view subject, std::string_view kind) const {
  if (contains(names, name)) return;
  fail("{} no {} {}{}", subject, kind, quote(name),
       names.empty() ? "" : suggest_and_list(name, names, std::string(kind) + "s"));
}

std::string Place::locate(std::string_view message) const {
  return fmt::format("{}:{}:{}: {}", *file_, node_->line, node_->column, message);
}

std::string Place::locate_flags(std::string_view message) const {
  const std::string_view key = first_key_in(message);
  return (key.empty() ? *this : (*this)[key]).locate(with_keys(message));
}

Key key_for(std::string_view flag) {
  if (flag.empty()) return {};
  // Any other key is spelt as its flag is.
  static const std::map<std::string_view, Key> kIrregular = {
      {"--bound", {"bounds", true}},
      {"--const", {"constants", true}},
      {"--context", {"context"}},
      {"--dim", {"dims", true}},
      {"--disable-pass", {"disabled_passes"}},
      {"--no-vectors", {"vectors: false"}},
      {"--onnx", {"onnx"}},
      {"--schedule", {"schedules"}},
      {"--shape", {"shapes", true}},
      {"--state", {"states", true}},
      {"--target", {"targets"}},
      {"--test-vector", {"test_vectors"}},
      {"--variant", {"variants"}},
  };
  if (kIrregular.contains(flag)) return kIrregular.at(flag);
  Key key;
  const spec::PackageSpec any;
  spec::PackageSpec::visit_fields(any, [&](value::Field field, const auto& /*member*/) {
    if (loose_name(field.name) == loose_name(flag)) key.name = field.name;
  });
  return key;
}

std::string_view first_key_in(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (const Key key = key_for(flag_at(text, at)); !key.name.empty()) return key.name;
  }
  return {};
}

// YAML allows UTF-16 and UTF-32, which its parser reads itself. Format 1 also allowed Windows-1252.
static std::string stored_text(const std::string& path, const Notes& note) {
  const Bytes bytes = map_file(path);
  if (bytes.text().substr(0, 4).find('\0') != std::string_view::npos) return std::string(bytes.text());
  if (from_encoding(bytes.text(), "UTF-8").is_whole) return decode_text(bytes.text(), path);
  const Decoded legacy = from_encoding(bytes.text(), "WINDOWS-1252");
  if (note && legacy.is_whole) note(fmt::format("{} is not UTF-8, so it is read as Windows-1252", path));
  return decode_text(legacy.is_whole ? legacy.text : bytes.text(), path);
}

SpecFile::SpecFile(std::string path, const Notes& note)
    : path_(std::move(path)), root_(value::parse_yaml(stored_text(path_, note), path_)) {
  if (root_.kind == value::Node::Kind::Null)
    fail("{} is empty\n  it needs at least `name` and `functions`", path_);
  for (value::Node& member : root_.items) {
    if (member.key == "licence" && root_.find("license") == nullptr) member.key = "license";
  }
  from_node(value::Cursor(root_, path_, value::Unknown::Refuse), spec);
}

std::string SpecFile::resolve(const std::string& relative) const {
  const fs::path folder = fs::path(path_).parent_path();
  if (path_exists(folder / relative)) return folder / relative;
  std::string slashed = relative;  // it may have been written on Windows
  std::ranges::replace(slashed, '\\', '/');
  return folder / slashed;
}

std::string SpecFile::existing(const std::string& relative, const Place& place) const {
  const std::string path = resolve(relative);
  if (relative.empty()) place.fail("expected a path, found nothing");
  if (!path_exists(path)) {
    place.fail("there is no {}{}\n  paths are relative to {}", quote(path), near_files(path),
               printable(path_));
  }
  // Reading a pipe or a device may never end.
  if (!file_exists(path) && !folder_exists(path))
    place.fail("{} is neither a file nor a folder", quote(path));
  return path;
}

}  // namespace mlpk::compose
