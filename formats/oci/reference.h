// The name of an image or artifact: [HOST[:PORT]/]REPOSITORY[:TAG][@sha256:DIGITS].
#pragma once

#include <string>
#include <string_view>

namespace mlpk::oci {

// Every part but the repository may be empty. None holds a character that a URL would have to escape.
struct Reference {
  std::string registry;  // the host in lower case, and its port
  std::string repository;
  std::string tag;
  std::string digest;

  // What a registry is asked for: the digest, or else the tag, or else "latest".
  std::string version() const;

  std::string text() const;
};

// Docker Hub is named so, has its API on another host, and its logins are stored under a third name.
inline constexpr std::string_view kDockerHub = "docker.io";
inline constexpr std::string_view kDockerHubApi = "registry-1.docker.io";
inline constexpr std::string_view kDockerHubLogin = "https://index.docker.io/v1/";

// As Docker completes it: no host means Docker Hub, and there a name of one part is under library/.
Reference with_docker_hub(Reference reference);

// As with Docker, the first part is a host if it has a dot or a colon or is "localhost". Fails, saying which
// part is wrong. A password in the text is not shown.
Reference parse_reference(std::string_view text);

}  // namespace mlpk::oci
