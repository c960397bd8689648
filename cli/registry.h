// What push and pull share: the flags for reaching a registry, and the progress line.
#pragma once

#include <chrono>
#include <string>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/registry/repository.h"

namespace mlpk::cli {

struct RegistryArguments {
  Value reference, ca_file, username, retries, timeout;
  bool plain_http = false;
  bool password_stdin = false;
};

// Adds all but the reference, whose place differs.
Command with_registry_flags(Command command, RegistryArguments& arguments);

class RegistryClient {
 public:
  // Checks the arguments and reads the password. It does not connect.
  RegistryClient(const RegistryArguments& arguments, oci::Access access);

  const oci::Reference& reference() const { return reference_; }
  oci::Repository& repository() { return repository_; }

  // HOST/REPOSITORY@DIGEST
  std::string pinned(const std::string& digest) const;

  // Shows "VERB 1.0 MiB of 4.0 MiB" on a terminal, until clear_progress().
  oci::BlobProgress progress(std::string verb, int64_t total);
  void clear_progress() { line_.clear(); }

 private:
  Progress line_;
  std::chrono::steady_clock::time_point shown_;
  oci::Reference reference_;
  oci::Repository repository_;
};

}  // namespace mlpk::cli
