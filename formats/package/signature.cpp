#include "formats/package/signature.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <memory>

#include "formats/base/error.h"
#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk {
namespace {

constexpr size_t kLargestKeyFile = size_t{1} << 20;
constexpr size_t kFingerprintDigits = 16;
constexpr std::string_view kMakeKeys =
    "\n  make a pair with: openssl genpkey -algorithm ed25519 -out key.pem"
    "\n                    openssl pkey -in key.pem -pubout -out key.pub.pem";

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Context = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;
using Stream = std::unique_ptr<BIO, decltype(&BIO_free)>;

// A program that uses the loader may use OpenSSL too, and must not find our errors in its thread's queue.
class ErrorScope {
 public:
  ErrorScope() { ERR_set_mark(); }
  ~ErrorScope() { ERR_pop_to_mark(); }
  ErrorScope(const ErrorScope&) = delete;
  ErrorScope& operator=(const ErrorScope&) = delete;
};

void require(bool succeeded) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  fail("OpenSSL cannot use Ed25519: {}\n  see whether its configuration allows it",
       reason != nullptr ? reason : "unknown cause");
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

struct Block {
  std::string label;  // what follows BEGIN
  std::string der;
};

// Keys are pasted into YAML and mail, which indent them and add empty lines.
std::string tidy_lines(std::string_view text) {
  std::string lines;
  for (const std::string_view line : split(text, "\n")) {
    if (!trimmed(line).empty()) lines.append(trimmed(line)) += '\n';
  }
  return lines;
}

void refuse_other_tools(std::string_view text, std::string_view origin) {
  constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"BEGIN OPENSSH ", "an OpenSSH key"},
      {"ssh-ed25519 ", "an OpenSSH key"},
      {"ssh-rsa ", "an OpenSSH key"},
      {"BEGIN PGP ", "an OpenPGP key"},
      {"SIGSTORE PRIVATE KEY", "a cosign key"},
      {"RSA PRIVATE KEY", "an RSA key"},
      {"RSA PUBLIC KEY", "an RSA key"},
      {"EC PRIVATE KEY", "an EC key"},
  });
  for (const auto& [sign, what] : kSigns) {
    if (text.find(sign) != std::string_view::npos)
      fail("{} holds {}, but an Ed25519 key in OpenSSL's PEM form is expected{}", origin, what, kMakeKeys);
  }
}

std::vector<Block> read_blocks(std::string_view pem, std::string_view origin) {
  if (pem.size() > kLargestKeyFile)
    fail("{} has {} bytes, and a file of keys may have {}", origin, pem.size(), kLargestKeyFile);
  if (pem.starts_with('\x30') && pem.find("\x06\x03\x2b\x65\x70") != std::string_view::npos) {
    fail("{} is a key in DER form, but PEM is expected\n  convert it with: openssl pkey [-pubin] -inform DER",
         origin);
  }
  const std::string text = tidy_lines(decode_text(pem, origin));
  refuse_other_tools(text, origin);

  const Stream stream(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  if (!stream) throw std::bad_alloc();
  std::vector<Block> blocks;
  for (size_t at = 0; (at = text.find("-----BEGIN ", at)) != std::string::npos; ++at) {
    char* label = nullptr;
    char* header = nullptr;
    unsigned char* der = nullptr;
    long size = 0;
    if (PEM_read_bio(stream.get(), &label, &header, &der, &size) != 1) {
      fail(
          "{} is damaged: a key is cut short or has lost its line breaks\n  copy it again, from BEGIN to END",
          origin);
    }
    blocks.push_back({label, {reinterpret_cast<const char*>(der), static_cast<size_t>(size)}});
    OPENSSL_free(label);
    OPENSSL_free(header);
    OPENSSL_clear_free(der, size);
  }
  if (blocks.empty()) fail("{} holds no key: it has no line that starts -----BEGIN{}", origin, kMakeKeys);
  return blocks;
}

Key decode(const Block& block, std::string_view origin) {
  const unsigned char* der = bytes_of(block.der);
  const auto size = static_cast<long>(block.der.size());
  Key key(
      block.label == "PUBLIC KEY" ? d2i_PUBKEY(nullptr, &der, size) : d2i_AutoPrivateKey(nullptr, &der, size),
      EVP_PKEY_free);
  if (!key) fail("{} is damaged: OpenSSL cannot read the key in it\n  copy it again", origin);
  if (EVP_PKEY_get_id(key.get()) != EVP_PKEY_ED25519) {
    const char* type = EVP_PKEY_get0_type_name(key.get());
    fail("{} holds a key of the type {}, but Ed25519 is expected{}", origin,
         type != nullptr ? type : "unknown", kMakeKeys);
  }
  return key;
}

PublicKey public_half(const Key& key) {
  PublicKey result;
  size_t size = result.bytes.size();
  require(EVP_PKEY_get_raw_public_key(key.get(), result.bytes.data(), &size) == 1);
  return result;
}

Key openssl_key(std::span<const unsigned char> raw, decltype(&EVP_PKEY_new_raw_public_key) make) {
  Key key(make(EVP_PKEY_ED25519, nullptr, raw.data(), raw.size()), EVP_PKEY_free);
  require(key != nullptr);
  return key;
}

// A SubjectPublicKeyInfo, which for Ed25519 is a fixed head and the key (RFC 8410).
std::string der_of(const PublicKey& key) {
  constexpr std::string_view kHead("\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", 12);
  return std::string(kHead).append(key.bytes.begin(), key.bytes.end());
}

}  // namespace

std::vector<PublicKey> read_public_keys(std::string_view pem, std::string_view origin) {
  const ErrorScope scope;
  std::vector<PublicKey> keys;
  for (const Block& block : read_blocks(pem, origin)) {
    if (block.label.ends_with("PRIVATE KEY")) {
      fail(
          "{} holds a private key, but checking takes the public one\n"
          "  get that with: openssl pkey -in KEY.pem -pubout -out KEY.pub.pem",
          origin);
    }
    if (block.label == "CERTIFICATE") {
      fail(
          "{} holds a certificate, but a public key is expected\n"
          "  get that with: openssl x509 -in CERTIFICATE.pem -pubkey -noout",
          origin);
    }
    if (block.label != "PUBLIC KEY")
      fail("{} holds a {}, but a \"PUBLIC KEY\" is expected{}", origin, quote(block.label), kMakeKeys);
    keys.push_back(public_half(decode(block, origin)));
  }
  return keys;
}

std::string pem_text(const PublicKey& key) {
  const std::string der = der_of(key);
  std::array<unsigned char, 64> base64{};
  EVP_EncodeBlock(base64.data(), bytes_of(der), static_cast<int>(der.size()));
  return fmt::format("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n",
                     reinterpret_cast<const char*>(base64.data()));
}

std::string fingerprint(const PublicKey& key) {
  return sha256(Bytes(der_of(key))).substr(0, kFingerprintDigits);
}

const PublicKey* find_signer(std::span<const PublicKey> keys, std::string_view message,
                             std::string_view signature) {
  const ErrorScope scope;
  for (const PublicKey& candidate : keys) {
    const Key key = openssl_key(candidate.bytes, EVP_PKEY_new_raw_public_key);
    const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    require(context && EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1);
    if (EVP_DigestVerify(context.get(), bytes_of(signature), signature.size(), bytes_of(message),
                         message.size()) == 1) {
      return &candidate;
    }
  }
  return nullptr;
}

PrivateKey::PrivateKey(std::string_view pem, std::string_view origin) {
  const ErrorScope scope;
  std::vector<Block> blocks = read_blocks(pem, origin);
  std::erase_if(blocks, [](const Block& block) { return !block.label.ends_with("PRIVATE KEY"); });
  if (blocks.empty()) {
    fail("{} holds no private key, and signing takes one\n  give the file that has BEGIN PRIVATE KEY",
         origin);
  }
  if (blocks.size() > 1)
    fail("{} holds {} private keys, and a package has one signature", origin, blocks.size());
  if (blocks[0].label.starts_with("ENCRYPTED")) {
    fail(
        "{} is encrypted\n  let OpenSSL ask for its pass phrase:\n"
        "  openssl pkey -in {} | mlpack sign PACKAGE --key /dev/stdin",
        origin, origin);
  }
  size_t size = seed_.size();
  require(EVP_PKEY_get_raw_private_key(decode(blocks[0], origin).get(), seed_.data(), &size) == 1);
}

PrivateKey::~PrivateKey() { OPENSSL_cleanse(seed_.data(), seed_.size()); }

PublicKey PrivateKey::public_key() const {
  return public_half(openssl_key(seed_, EVP_PKEY_new_raw_private_key));
}

std::string PrivateKey::sign(std::string_view message) const {
  const Key key = openssl_key(seed_, EVP_PKEY_new_raw_private_key);
  const Context context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(kSignatureBytes, '\0');
  size_t size = signature.size();
  require(context && EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
          EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                         bytes_of(message), message.size()) == 1);
  return signature;
}

}  // namespace mlpk
