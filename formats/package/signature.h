// Ed25519 keys as OpenSSL saves them, and signatures as `openssl pkeyutl -rawin` makes them.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mlpk {

inline constexpr size_t kSignatureBytes = 64;

struct PublicKey {
  std::array<unsigned char, 32> bytes{};
  bool operator==(const PublicKey&) const = default;
};

// Every key in PEM text, of which there must be at least one. Fails, naming `origin`, for any other kind of
// key, and says how to get the right one. No message holds any of the text.
std::vector<PublicKey> read_public_keys(std::string_view pem, std::string_view origin);

std::string pem_text(const PublicKey& key);

// The start of the SHA-256 digest of the key's DER form, by which messages tell keys apart.
std::string fingerprint(const PublicKey& key);

// The first of `keys` that made the signature, or null.
const PublicKey* find_signer(std::span<const PublicKey> keys, std::string_view message,
                             std::string_view signature);

class PrivateKey {
 public:
  // Fails as read_public_keys() does, and for an encrypted key.
  PrivateKey(std::string_view pem, std::string_view origin);
  ~PrivateKey();
  PrivateKey(const PrivateKey&) = delete;
  PrivateKey& operator=(const PrivateKey&) = delete;

  PublicKey public_key() const;

  // The same message gives the same signature.
  std::string sign(std::string_view message) const;

 private:
  std::array<unsigned char, 32> seed_{};
};

}  // namespace mlpk
