#include "cli/registry.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk::cli {
namespace {

constexpr std::chrono::milliseconds kProgressPeriod(100);

oci::Reference reference_of(const std::string& text) {
  const oci::Reference reference = as_usage([&] { return oci::parse_reference(text); });
  // That would be one of Docker's own images, so the host has been forgotten.
  if (reference.registry.empty() && reference.repository.find('/') == std::string::npos) {
    misuse(
        "{0} names no registry\n"
        "  start it with a host that has a dot or a port, as in registry.example/{1}, or with a user of "
        "Docker Hub",
        quote(text), reference.text());
  }
  return oci::with_docker_hub(reference);
}

std::string read_authorities(const Value& ca_file) {
  const char* variable = std::getenv("SSL_CERT_FILE");
  if (!ca_file && (variable == nullptr || *variable == '\0')) return "";
  const std::string path = ca_file ? *ca_file : variable;
  const Bytes bytes = map_file(path);
  const std::string text = bytes.text().starts_with("\x30\x82") ? "" : decode_text(bytes.text(), path);
  if (text.find("-----BEGIN CERTIFICATE-----") == std::string::npos) {
    fail(
        "{} holds no certificate in PEM form\n  convert one from DER with: openssl x509 -inform DER -in FILE",
        path);
  }
  return text;
}

// Empty lines at the end are dropped. Spaces may belong to a password, so they are kept and pointed out.
oci::Credentials given_credentials(const std::string& user) {
  std::string password = decode_text(read_all(STDIN_FILENO, "the password").text(), "the password");
  const size_t last = password.find_last_not_of(" \t\n");
  if (last == std::string::npos) fail("--password-stdin is given, but the standard input is empty");
  password.resize(std::min(password.find('\n', last), password.size()));
  return {.user = user,
          .password = password,
          .source = password.size() > last + 1 ? "--password-stdin, which end in white space,"
                                               : "--password-stdin"};
}

oci::SessionOptions options_of(const RegistryArguments& arguments, Progress& line) {
  if (arguments.username.has_value() != arguments.password_stdin)
    misuse("--username and --password-stdin go together");
  oci::SessionOptions options = {.plain_http = arguments.plain_http,
                                 .note = [&line](const std::string& text) {
                                   line.clear();
                                   note(text);
                                 }};
  if (arguments.retries)
    options.retries = static_cast<int>(parse_integer(*arguments.retries, "--retries", 0, 100));
  if (arguments.timeout)
    options.timeout_seconds = static_cast<int>(parse_integer(*arguments.timeout, "--timeout", 1, 86400));
  options.authorities = read_authorities(arguments.ca_file);
  if (arguments.username) options.credentials = given_credentials(*arguments.username);
  return options;
}

}  // namespace

Command with_registry_flags(Command command, RegistryArguments& arguments) {
  return with_group(
      std::move(command), "Registry",
      {
          {"--plain-http", "", "Use HTTP without TLS", &arguments.plain_http},
          {"--ca-file", "FILE", "Also trust the authorities in this PEM file", &arguments.ca_file},
          {"--username", "USER", "Log in as this user (default: as docker login stored)",
           &arguments.username},
          {"--password-stdin", "", "Read that user's password from the standard input",
           &arguments.password_stdin},
          {"--retries", "N", "How often to try again after a passing failure (default: 5)",
           &arguments.retries},
          {"--timeout", "SECONDS", "How long the registry may be silent (default: 120)", &arguments.timeout},
      });
}

RegistryClient::RegistryClient(const RegistryArguments& arguments, oci::Access access)
    : reference_(reference_of(required(arguments.reference, "REF"))),
      repository_(reference_, access, options_of(arguments, line_)) {}

std::string RegistryClient::pinned(const std::string& digest) const {
  return oci::Reference{
      .registry = reference_.registry, .repository = reference_.repository, .digest = digest}
      .text();
}

oci::BlobProgress RegistryClient::progress(std::string verb, int64_t total) {
  return [this, verb = std::move(verb), total](int64_t bytes) {
    const auto now = std::chrono::steady_clock::now();
    if (now - shown_ < kProgressPeriod && bytes < total) return;
    shown_ = now;
    line_.show(fmt::format("{} {} of {}", verb, size_text(bytes), size_text(total)));
  };
}

}  // namespace mlpk::cli
