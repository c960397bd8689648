#include "cli/registry/credentials.h"

#include <openssl/evp.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "formats/base/error.h"
#include "formats/base/process.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/oci/content.h"
#include "formats/oci/reference.h"

namespace mlpk::oci {
namespace {

constexpr size_t kLargestFile = size_t{16} << 20;

std::string configuration_path() {
  const char* folder = std::getenv("DOCKER_CONFIG");
  if (folder != nullptr && *folder != '\0') return std::string(folder) + "/config.json";
  const char* home = std::getenv("HOME");
  return std::string(home != nullptr ? home : "") + "/.docker/config.json";
}

// The parser's own messages quote the text, so they are not passed on.
DockerConfiguration read_configuration(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return {};
  const Bytes bytes = map_file(path);
  if (bytes.size() > kLargestFile) fail("{} has {} bytes, and may have {}", path, bytes.size(), kLargestFile);
  const std::string text = decode_text(bytes.text(), path);
  if (trimmed(text).empty()) return {};
  try {
    return value::from_json<DockerConfiguration>(text, path);
  } catch (const Error&) {
    fail(
        "{} is not valid JSON in the form of Docker's configuration\n  correct it, or remove it and log in "
        "again",
        path);
  }
}

// Older clients stored a URL, such as "https://host/v1/", where the host now stands.
template <class T>
const T* find_entry(const std::optional<std::map<std::string, T>>& entries, const std::string& registry) {
  if (!entries) return nullptr;
  const auto exact = entries->find(registry == kDockerHub ? std::string(kDockerHubLogin) : registry);
  if (exact != entries->end()) return &exact->second;
  for (const auto& [key, entry] : *entries) {
    std::string_view host = key;
    if (const size_t scheme = host.find("://"); scheme != std::string_view::npos)
      host.remove_prefix(scheme + 3);
    const Reference named = {.registry = lower_case(host.substr(0, host.find('/')))};
    if (!named.registry.empty() && with_docker_hub(named).registry == registry) return &entry;
  }
  return nullptr;
}

// Empty if it is not Base64. `base64` wraps its lines, and some tools leave the padding out.
std::string decode_base64(std::string text) {
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r' || c == ' ' || c == '='; });
  const size_t size = text.size() * 3 / 4;
  text.resize((text.size() + 3) / 4 * 4, '=');
  std::string bytes(text.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()),
                      static_cast<int>(text.size())) < 0) {
    return "";
  }
  return bytes.substr(0, size);
}

Credentials from_login(const StoredLogin& login, const std::string& registry, const std::string& path) {
  Credentials found = {login.username.value_or(""), login.password.value_or(""),
                       login.identitytoken.value_or(""), login.registrytoken.value_or(""), path};
  if (login.auth.value_or("").empty()) return found;
  const std::string pair = decode_base64(*login.auth);
  const size_t colon = pair.find(':');
  if (colon == std::string::npos)
    fail("{}: the \"auth\" of {} is not USER:PASSWORD in Base64\n  log in again", path, registry);
  found.user = pair.substr(0, colon);
  found.password = pair.substr(colon + 1);
  return found;
}

Credentials from_helper(const std::string& helper, const std::string& registry, const std::string& path) {
  if (helper.find('/') != std::string::npos)
    fail("{} names the credential helper {}, but a name without a folder is expected", path, quote(helper));
  const std::string program = "docker-credential-" + helper;
  // What it says on its standard error may end in a log.
  const auto [error, status, answer] = run_child({.words = {program, "get"}, .drops_errors = true}, registry);
  if (error != 0) {
    fail("cannot run {}: {}\n  {} names it: put it on the PATH, or take it out of that file", program,
         std::strerror(error), path);
  }

  const std::string way_out = fmt::format("\n  to see what it says: echo {} | {} get", registry, program);
  if (status != 0) {
    if (answer.find("credentials not found") != std::string_view::npos) return {.source = program};
    fail("{} failed to give the credentials for {}{}", program, registry, way_out);
  }
  try {
    const auto login = value::from_json<HelperLogin>(answer, program);
    if (login.Username == "<token>") return {.refresh_token = login.Secret, .source = program};
    return {.user = login.Username, .password = login.Secret, .source = program};
  } catch (const Error&) {
    fail("{} did not print JSON with a Username and a Secret{}", program, way_out);
  }
}

}  // namespace

std::string Credentials::basic() const {
  const std::string pair = user + ":" + password;
  std::string text((pair.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(pair.data()),
                              static_cast<int>(pair.size())));
  return text;
}

Credentials stored_credentials(const std::string& registry) {
  const std::string path = configuration_path();
  const DockerConfiguration configuration = read_configuration(path);
  const std::string* own = find_entry(configuration.credHelpers, registry);
  const std::string helper = own != nullptr ? *own : configuration.credsStore.value_or("");

  const std::string address = registry == kDockerHub ? std::string(kDockerHubLogin) : registry;
  const Credentials helped =
      helper.empty() ? Credentials{.source = path} : from_helper(helper, address, path);
  const StoredLogin* login = find_entry(configuration.auths, registry);
  if (!helped.empty() || login == nullptr) return helped;
  const Credentials stored = from_login(*login, registry, path);
  return stored.empty() ? helped : stored;
}

}  // namespace mlpk::oci
