// The weights must start on a page boundary of the archive, and the manifest, which comes first, must say
// where. So its length decides their place, and their place decides its length. The cycle is cut by giving
// the manifest the whole number of tar blocks that it needs with the longest numbers that it could hold, and
// by padding within each library's last object.
#include "packager/package/contents.h"

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/sha256.h"
#include "formats/package/package_file.h"
#include "packager/package/consumer_files.h"

namespace mlpk::package {
namespace {

constexpr int64_t kPage = 4096;
constexpr int64_t kBlock = kArchiveBlock;
constexpr int64_t kLongestNumber = 999'999'999'999;

Item library_item(const manifest::Target& target, Chunks content) {
  return make_item<manifest::LibraryFile>(target.weights.path, std::move(content), target.name);
}

Item rest_digest_item(const manifest::Target& target, const Chunks& library) {
  return make_item<manifest::BuildFile>(rest_digest_path(target.weights),
                                        {Bytes(rest_digest(library, target.weights))}, target.name);
}

Item makefile_item(const manifest::Target& target, const std::string& text) {
  return make_item<manifest::BuildFile>(fmt::format("targets/{}/src/Makefile", target.name),
                                        {Bytes(with_weights_offset(text, target.weights.member_offset))},
                                        target.name);
}

void list(const Item& item, manifest::Manifest& manifest) {
  manifest.files.push_back(item.file);
  manifest.files.back()->size = static_cast<int64_t>(total_size(item.content));
  manifest.files.back()->sha256 = sha256(item.content);
}

// `manifest` lists everything but the libraries and the files that depend on their layout.
int64_t room_for(manifest::Manifest manifest) {
  for (manifest::Target& target : manifest.targets) {
    target.weights.offset = target.weights.member_offset = kLongestNumber;
    for (const Item& item :
         {library_item(target, {}), rest_digest_item(target, {}), makefile_item(target, "")}) {
      list(item, manifest);
      manifest.files.back()->size = kLongestNumber;
    }
  }
  return round_up(std::ssize(manifest::serialize(manifest)), kBlock);
}

}  // namespace

manifest::Manifest write_package(Contents contents, OutputFile& file) {
  manifest::Manifest& manifest = contents.manifest;
  std::vector<NewMember> members = {{std::string(kManifestPath)},
                                    {std::string(kManifestDigestPath), {Bytes(manifest_digest_line({}))}}};
  const auto add = [&](const Item& item) {
    list(item, manifest);
    members.push_back({item.file->path, item.content});
  };
  for (const Item& item : contents.items) add(item);
  const int64_t room = room_for(manifest);
  members[0].content = {Bytes::zeros(room)};

  for (size_t i = 0; i < manifest.targets.size(); ++i) {
    const PendingLibrary& library = contents.libraries[i];
    manifest::Weights& weights = manifest.targets[i].weights;
    // A member's header grows with its size only past 8 GiB, so the library with no padding lies where it
    // will.
    members.push_back({weights.path, library.head.with_data(library.weights, library.head.size())});
    const auto start = static_cast<int64_t>(archive_offsets(members).back());
    members.pop_back();
    weights.offset = round_up(start + static_cast<int64_t>(library.head.size()), kPage);
    weights.member_offset = weights.offset - start;
    const Chunks content = library.head.with_data(library.weights, weights.member_offset);
    add(library_item(manifest.targets[i], content));
    add(rest_digest_item(manifest.targets[i], content));
    add(makefile_item(manifest.targets[i], library.makefile));
  }

  std::string text = manifest::serialize(manifest);
  MLPK_ASSERT(std::ssize(text) <= room);
  manifest::parse(text, "the new package");  // fails as its readers would, beyond their limits
  if (std::ssize(text) <= room - kBlock) text.resize(room - kBlock + 1, '\n');
  const Bytes manifest_bytes(std::move(text));
  members[0].content = {manifest_bytes};
  members[1].content = {Bytes(manifest_digest_line(manifest_bytes))};
  write_archive(members, file);
  return std::move(manifest);
}

}  // namespace mlpk::package
