#include "formats/package/package_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "formats/base/error.h"
#include "formats/base/sha256.h"

namespace mlpk {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view kWeights = "WEIGHTS";
constexpr std::string_view kLibrary = "head WEIGHTS tail";

PrivateKey new_key() {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  char* text = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &text);
  return {{text, static_cast<size_t>(size)}, "the key"};
}

std::vector<NewMember> small_package(bool has_rest_digest = true) {
  const manifest::Weights weights = {.path = "t/lib.a",
                                     .member_offset = static_cast<int64_t>(kLibrary.find(kWeights)),
                                     .size = std::ssize(kWeights)};
  manifest::Manifest manifest = {.name = "a", .targets = {{.name = "t", .weights = weights}}};
  std::vector<NewMember> members = {{std::string(kManifestPath)}, {std::string(kManifestDigestPath)}};
  const auto add = [&](const std::string& path, std::string_view text) {
    manifest::ExtraFile file;
    static_cast<manifest::File&>(file) = {path, std::ssize(text), sha256(Bytes(std::string(text)))};
    manifest.files.emplace_back(file);
    members.push_back({path, {Bytes(std::string(text))}});
  };
  add("a.h", "int a;");
  add(weights.path, kLibrary);
  if (has_rest_digest) add("t/lib.a.rest.sha256", sha256(Bytes("head  tail")) + "\n");
  members[0].content = {Bytes(manifest::serialize(manifest))};
  members[1].content = {Bytes(manifest_digest_line(members[0].content[0]))};
  return members;
}

// The bytes of the members that can be changed, one at a time, without the package being refused.
std::string unguarded(const std::vector<NewMember>& members, bool trust_weights,
                      std::span<const PublicKey> keys = {}) {
  const Bytes whole = join(archive_chunks(members));
  PackageFile(whole, "p", keys).check_digests(trust_weights);
  std::string bytes;
  for (const Member& member : read_archive(whole, "p")) {
    for (size_t at = member.offset; at < member.offset + member.content.size(); ++at) {
      std::string changed(whole.text());
      changed[at] = static_cast<char>(changed[at] ^ 1 << at % 8);
      try {
        PackageFile(Bytes(changed), "p", keys).check_digests(trust_weights);
        bytes += whole.text()[at];
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), HasSubstr("changed after"));
      }
    }
  }
  return bytes;
}

TEST(PackageFile, EveryByteOfEveryMemberIsGuarded) { EXPECT_EQ(unguarded(small_package(), false), ""); }

TEST(PackageFile, TrustLeavesOnlyTheWeightsUnguarded) {
  EXPECT_EQ(unguarded(small_package(), true), kWeights);
  EXPECT_EQ(unguarded(small_package(/*has_rest_digest=*/false), true), "");
}

TEST(PackageFile, AKeyAlsoGuardsTheSignature) {
  const PrivateKey key = new_key();
  std::vector<NewMember> members = small_package();
  members.push_back({std::string(kSignaturePath), {Bytes(key.sign(members[0].content[0].text()))}});
  EXPECT_EQ(unguarded(members, false, std::array{key.public_key()}), "");
  EXPECT_EQ(unguarded(members, false), members.back().content[0].text());

  members.back().content.emplace_back("and more");
  EXPECT_THAT([&] { PackageFile(join(archive_chunks(members)), "p"); },
              ThrowsMessage<Error>(HasSubstr("an Ed25519 signature has 64")));
}

TEST(PackageFile, TheRestDoesNotDependOnChunks) {
  const manifest::Weights weights = {.member_offset = 5, .size = std::ssize(kWeights)};
  const Bytes library{std::string(kLibrary)};
  for (size_t cut = 0; cut <= library.size(); ++cut) {
    EXPECT_EQ(rest_digest({library.slice(0, cut), library.slice(cut, library.size() - cut)}, weights),
              sha256(Bytes("head  tail")) + "\n");
  }
}

}  // namespace
}  // namespace mlpk
