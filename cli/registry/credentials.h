// What `docker login` stored for a registry. No message here shows what a file or a helper holds.
#pragma once

#include <string>

namespace mlpk::oci {

struct Credentials {
  std::string user;
  std::string password;
  std::string refresh_token;  // for the token server, in place of the two above
  std::string bearer_token;   // for the registry itself
  std::string source;         // for messages: where they were found, or looked for

  bool has_password() const { return !user.empty() || !password.empty(); }
  bool empty() const { return !has_password() && refresh_token.empty() && bearer_token.empty(); }

  // USER:PASSWORD in Base64.
  std::string basic() const;
};

// From config.json in $DOCKER_CONFIG or ~/.docker: the registry's own credential helper or the general one,
// and else the file itself. Empty where none has any. Fails for a damaged file or a failing helper.
Credentials stored_credentials(const std::string& registry);

}  // namespace mlpk::oci
