#include "runtime/loader/package.h"

#include <algorithm>

#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/package/descriptor.h"
#include "formats/value/json.h"
#include "runtime/loader/failure.h"
#include "runtime/loader/host.h"

namespace mlpk::loader {
namespace {

size_t choose_package(const std::vector<std::string>& names, const char* wanted, std::string_view origin) {
  if (wanted == nullptr) {
    if (names.size() == 1) return 0;
    refuse(MLPK_ERROR_NAME, "{} holds {} packages, so one must be named{}", origin, names.size(),
           list_line("packages", names));
  }
  const auto found = std::ranges::find(names, std::string_view(wanted));
  if (found == names.end()) {
    refuse(MLPK_ERROR_NAME, "{} holds no package {}{}", origin, quote(wanted),
           suggest_and_list(wanted, names, "packages"));
  }
  return found - names.begin();
}

}  // namespace

Bytes package_bytes(const std::string& path, uint32_t open_flags) {
  try {
    return (open_flags & (MLPK_OPEN_TRUST_WEIGHTS | MLPK_OPEN_LIST_ONLY)) != 0 ? map_file(path)
                                                                               : read_file(path);
  } catch (const Error& error) {
    throw Failure(MLPK_ERROR_IO, error.what());
  }
}

std::vector<PublicKey> check_open_options(const mlpk_open_options& options) {
  constexpr uint32_t kKnown = MLPK_OPEN_TRUST_WEIGHTS | MLPK_OPEN_LIST_ONLY;
  if ((options.flags & ~kKnown) != 0 || std::ranges::any_of(options.reserved, std::identity())) {
    refuse(MLPK_ERROR_ARGUMENT,
           "mlpk_open_options has a flag or a field that this loader does not know\n"
           "  start from all zeros, or use a newer loader");
  }
  if (options.public_key == nullptr) return {};
  if ((options.flags & MLPK_OPEN_TRUST_WEIGHTS) != 0) {
    refuse(MLPK_ERROR_ARGUMENT,
           "a key cannot be given together with trusting the weights\n"
           "  a signature covers the weights by their digest, which would be skipped");
  }
  try {
    return read_public_keys(options.public_key, "the text of public_key");
  } catch (const Error& error) {
    throw Failure(MLPK_ERROR_ARGUMENT, error.what());
  }
}

OpenPackage::OpenPackage(Bytes bytes, std::string origin, const mlpk_open_options& options)
    : bytes_(std::move(bytes)),
      origin_(std::move(origin)),
      list_only_((options.flags & MLPK_OPEN_LIST_ONLY) != 0) {
  const std::vector<PublicKey> keys = check_open_options(options);
  if (looks_like_library(bytes_)) {
    open_library(options, keys);
  } else {
    open_package(options, keys);
  }
}

void OpenPackage::open_package(const mlpk_open_options& options, std::span<const PublicKey> keys) {
  const PackageFile& file = file_.emplace(bytes_, origin_, keys);
  name_ = file.manifest().name;
  choose_package({name_}, options.name, origin_);
  if (!list_only_) file.check_digests((options.flags & MLPK_OPEN_TRUST_WEIGHTS) != 0);
  manifest_text_ = file.manifest_text();
  listing_ = std::make_unique<Listing>(file.manifest().functions, file.manifest().internals, origin_);
}

void OpenPackage::open_library(const mlpk_open_options& options, std::span<const PublicKey> keys) {
  if (!keys.empty()) {
    fail("{} is a stand-alone library, which is not signed, and a key was given\n  open its package instead",
         origin_);
  }
  std::vector<manifest::Descriptor> descriptors = read_descriptors(bytes_, origin_);
  // A member of a linked package can still be opened by its name.
  if (options.name != nullptr) descriptors = find_descriptors(bytes_, origin_);
  descriptor_ = descriptors[choose_package(names_of(descriptors), options.name, origin_)];
  name_ = descriptor_.name;
  manifest_text_ = value::to_json(descriptor_);
  listing_ = std::make_unique<Listing>(descriptor_.functions, descriptor_.internals, origin_);
}

manifest::Linkage OpenPackage::linkage() const {
  return file_ ? manifest::linkage_of(file_->manifest()) : manifest::linkage_of(descriptor_);
}

std::vector<std::string> OpenPackage::member_names() const {
  if (!file_) return descriptor_.members.value_or(std::vector<std::string>());
  return names_of(file_->manifest().members);
}

Bytes OpenPackage::checked_copy(const manifest::File& member) const {
  Bytes copy{std::string(file_.value().member(member.path).content.text())};
  if (sha256(copy) != member.sha256) refuse_changed(origin_);
  return copy;
}

std::shared_ptr<const Code> OpenPackage::code() const {
  if (list_only_) {
    refuse(MLPK_ERROR_ARGUMENT, "{} was opened only for listing\n  open it without MLPK_OPEN_LIST_ONLY",
           origin_);
  }
  const std::scoped_lock lock(mutex_);
  if (!code_) code_ = std::make_shared<Code>(file_ ? load_package(*file_) : load_library());
  return code_;
}

Code OpenPackage::load_package(const PackageFile& file) const {
  const manifest::Target& target = host_target(file.manifest(), origin_);
  const manifest::File& loadable = *loadable_file(file.manifest(), target);
  const auto library =
      std::make_shared<Library>(file.member(loadable.path).content, loadable.sha256, name_, origin_);
  Code code = code_from(query_of(*library), target);
  code.owner = library;
  return code;
}

Code OpenPackage::code_from(mlpk_query query, const manifest::Target& target) const {
  Code code = {.module = module_of(query)};
  const Bytes weights = file_.value().weights(target);
  if (weights.size() != code.module->weights_bytes) {
    fail("{}: the code reads {} bytes of weights, and the manifest gives {}\n  build it again", origin_,
         code.module->weights_bytes, weights.size());
  }
  // In place, unless the caller's memory or another tar program has moved them off their boundary.
  code.weights = weights.data();
  if (weights.data() == nullptr ||
      reinterpret_cast<uintptr_t>(weights.data()) % code.module->alignment != 0) {
    code.weights_copy = std::make_unique<Pages>(weights.size(), "the weights");
    std::ranges::copy(weights.span(), static_cast<std::byte*>(code.weights_copy->data()));
    code.weights = code.weights_copy->data();
  }
  return code;
}

Code OpenPackage::load_library() const {
  require_host_library(bytes_, descriptor_, origin_);
  const auto library = std::make_shared<Library>(bytes_, "", name_, origin_);
  return {.owner = library, .module = module_of(query_of(*library))};
}

mlpk_query OpenPackage::query_of(const Library& library) const {
  const std::string symbol = name_ + "_query";
  const auto function = reinterpret_cast<mlpk_query>(library.symbol(symbol));
  if (function == nullptr)
    fail("{} can be listed but not run: it does not export {}", origin_, printable(symbol));
  return function;
}

const mlpk_module* OpenPackage::module_of(mlpk_query query) const {
  const mlpk_module* module = query(MLPK_ABI_VERSION);
  if (module == nullptr) {
    fail("{} does not offer version {} of the ABI\n  use a newer loader", origin_, MLPK_ABI_VERSION);
  }
  listing_->check_against(*module);
  return module;
}

}  // namespace mlpk::loader
