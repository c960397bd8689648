// Apart from PackageFile, so that the loader links no writer.
#include "formats/base/sha256.h"
#include "formats/package/package_file.h"

namespace mlpk {

// The build's own writer gives the members their old places, so the weights stay on their page boundary. What
// a signature does not cover, such as modes in the headers, is dropped.
void write_signed(const PackageFile& package, const PrivateKey& key, OutputFile& file) {
  std::vector<NewMember> members;
  for (const Member& member : package.members()) members.push_back({member.path, {member.content}});
  if (package.is_signed()) members.pop_back();
  // The manifest cannot hold this digest, and without it only a key would show damage to the signature.
  const Bytes signature(key.sign(package.manifest_text()));
  members.push_back(
      {.path = std::string(kSignaturePath), .content = {signature}, .sha256 = sha256(signature)});
  write_archive(members, file);
}

}  // namespace mlpk
