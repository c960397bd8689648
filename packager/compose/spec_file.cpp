#include "packager/compose/spec_file.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include "formats/base/file.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/value/yaml.h"

namespace mlpk::compose {
namespace {

namespace fs = std::filesystem;

struct Key {
  std::string_view flag;
  std::string_view name;
  bool is_map = false;  // the flag takes NAME=VALUE
};

constexpr auto kKeys = std::to_array<Key>({
    {"--bindings", "bindings"},
    {"--bound", "bounds", true},
    {"--const", "constants", true},
    {"--context", "context"},
    {"--cpu", "cpu"},
    {"--dim", "dims", true},
    {"--disable-pass", "disabled_passes"},
    {"--features", "features"},
    {"--float-abi", "float_abi"},
    {"--jobs", "jobs"},
    {"--max-flash", "max_flash"},
    {"--max-ram", "max_ram"},
    {"--name", "name"},
    {"--no-vectors", "vectors: false"},
    {"--onnx", "onnx"},
    {"--pictures", "pictures"},
    {"--precision", "precision"},
    {"--schedule", "schedules"},
    {"--shape", "shapes", true},
    {"--state", "states", true},
    {"--stream", "stream"},
    {"--target", "targets"},
    {"--test-tolerance", "test_tolerance"},
    {"--test-vector", "test_vectors"},
    {"--variant", "variants"},
    {"--weights-section", "weights_section"},
    {"--weights", "weights"},
});

const Key* key_at(std::string_view text, size_t at) {
  if (at > 0 && text[at - 1] != ' ') return nullptr;
  for (const Key& key : kKeys) {
    const size_t end = at + key.flag.size();
    if (!text.substr(at).starts_with(key.flag)) continue;
    if (end == text.size() || std::isalpha(static_cast<unsigned char>(text[end])) == 0) return &key;
  }
  return nullptr;
}

// "set it with --dim batch=N" becomes "set it with `dims: {batch: N}`".
std::string with_keys(std::string_view message) {
  std::string text;
  for (size_t at = 0; at < message.size();) {
    const Key* key = key_at(message, at);
    if (key == nullptr) {
      text += message[at++];
      continue;
    }
    at += key->flag.size();
    std::string_view word = message.substr(at, message.find_first_of(" \n", at + 1) - at);
    while (word.ends_with(',') || word.ends_with('?')) word.remove_suffix(1);
    const size_t equals = word.rfind('=');
    if (key->is_map && word.starts_with(' ') && equals != std::string_view::npos) {
      text += fmt::format("`{}: {{{}: {}}}`", key->name, word.substr(1, equals - 1), word.substr(equals + 1));
      at += word.size();
    } else {
      text += fmt::format("`{}`", key->name);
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

std::vector<std::string> Place::keys() const {
  return mapped<std::string>(node_->items, [&](const value::Node& member) { return member.key; });
}

std::string Place::locate(std::string_view message) const {
  return fmt::format("{}:{}:{}: {}", *file_, node_->line, node_->column, message);
}

std::string Place::locate_flags(std::string_view message) const {
  const std::string_view key = first_key_in(message);
  return (key.empty() ? *this : (*this)[key]).locate(with_keys(message));
}

std::string_view first_key_in(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (const Key* key = key_at(text, at)) return key->name;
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
