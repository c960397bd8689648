#include "formats/data/tensor_file.h"

#include <set>

#include "formats/base/error.h"
#include "formats/base/file_kind.h"
#include "formats/base/suggest.h"
#include "formats/data/zip.h"
#include "formats/onnx/tensor_proto.h"

namespace mlpk {
namespace {

constexpr std::string_view kNpyExtension = ".npy";

std::vector<StoredTensor> read_npz(const Bytes& bytes, const std::string& origin) {
  std::vector<StoredTensor> tensors;
  std::set<std::string> seen;
  for (const Member& member : read_zip(bytes, origin)) {
    // Folders, and what the macOS archiver adds beside each file.
    if (member.path.ends_with('/') || member.path.starts_with("__MACOSX/")) continue;
    std::string name = member.path;
    if (name.ends_with(kNpyExtension)) name.resize(name.size() - kNpyExtension.size());
    if (!looks_like_npy(member.content)) refuse_other_kind(bytes.text(), origin, Wanted::Input);
    if (!seen.insert(name).second) fail("{} holds {} twice", origin, quote(name));
    tensors.push_back(read_npy(member.content, fmt::format("{} in {}", quote(member.path), origin)));
    tensors.back().name = name;
  }
  return tensors;
}

}  // namespace

std::vector<StoredTensor> read_tensors(const Bytes& bytes, const std::string& origin) {
  if (bytes.size() == 0) fail("{} is empty, but a tensor is expected", origin);
  if (looks_like_zip(bytes)) return read_npz(bytes, origin);
  if (looks_like_npy(bytes)) return {read_npy(bytes, origin)};

  // A TensorProto has no signature, so it is the name that says whether one was meant.
  const std::string extension = path_extension(origin);
  std::string why;
  try {
    if (extension != ".npy" && extension != ".npz") {
      onnx::NamedTensor named = onnx::parse_tensor_proto(bytes.span());
      return {{std::move(named.name), std::move(named.tensor)}};
    }
  } catch (const Error& error) {
    why = error.what();
  }
  refuse_other_kind(bytes.text(), origin, Wanted::Input);
  if (extension == ".pb") fail("{}: {}", origin, why);
  fail(
      "{} is not a tensor file\n  expected NumPy's .npy or .npz (numpy.save, numpy.savez), or an ONNX "
      "TensorProto .pb",
      origin);
}

StoredTensor read_tensor_file(const std::string& path, const std::string& name) {
  const std::vector<StoredTensor> tensors = read_tensors(map_file(path), path);
  if (tensors.size() == 1) return tensors[0];
  if (const StoredTensor* stored = find_named(tensors, name)) return *stored;
  fail("{} has no array {}{}", path, quote(name), suggest_and_list(name, names_of(tensors), "arrays"));
}

Chunks write_npz(std::span<const StoredTensor> tensors) {
  std::vector<NewMember> members;
  std::set<std::string> seen;
  for (const StoredTensor& stored : tensors) {
    // A model may list one output twice.
    if (seen.insert(stored.name).second) members.push_back({stored.name + ".npy", write_npy(stored.tensor)});
  }
  return write_zip(members);
}

}  // namespace mlpk
