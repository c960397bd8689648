#include "cli/keys.h"

namespace mlpk::cli {

Flag key_flag(Values& paths) {
  return {"--key", "PUB.pem", "Refuse a package that this key did not sign; may be repeated", &paths};
}

Bytes read_key_file(const std::string& path) {
  if (path.find("-----BEGIN") != std::string::npos)
    misuse("--key takes the path of a file, but has the key itself\n  for a pipe, use --key /dev/stdin");
  if (path.empty()) misuse("--key takes the path of a file, but is empty");
  return map_file(path);
}

TrustedKeys::TrustedKeys(const Values& paths, bool trust_weights) {
  if (!paths.empty() && trust_weights)
    misuse("--key and --trust-weights exclude each other: a signature covers the weights by their digest");
  for (const std::string& path : paths) {
    for (const PublicKey& key : read_public_keys(read_key_file(path).text(), path)) {
      keys_.push_back(key);
      pem_ += pem_text(key);
    }
  }
}

}  // namespace mlpk::cli
