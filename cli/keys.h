// --key, for the commands that can insist on a signature.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/command.h"
#include "formats/base/file.h"
#include "formats/package/signature.h"

namespace mlpk::cli {

// --key PUB.pem, which may be repeated.
Flag key_flag(Values& paths);

// The bytes of the file that a --key names. A key in place of its path is refused without being shown.
Bytes read_key_file(const std::string& path);

// The public keys in the files of key_flag(). With no file there are none, and nothing is insisted on.
class TrustedKeys {
 public:
  explicit TrustedKeys(const Values& paths, bool trust_weights = false);

  bool empty() const { return keys_.empty(); }

  // For PackageFile.
  std::span<const PublicKey> keys() const { return keys_; }

  // For mlpk_open_options.public_key: null if there are none.
  const char* pem() const { return empty() ? nullptr : pem_.c_str(); }

 private:
  std::vector<PublicKey> keys_;
  std::string pem_;
};

}  // namespace mlpk::cli
