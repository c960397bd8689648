// Generated code for any target, compiled for this machine and loaded into this process.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "formats/base/file.h"
#include "packager/compile.h"
#include "packager/prelude/mlpk_frame.h"

namespace mlpk::check {

// Whether this CPU has the variant's instructions. If not, its sources compile to their plain-C fallbacks.
bool runs_natively(const target::Target& target, const target::Variant& variant);

struct Outcome {
  int status = MLPK_OK;
  std::vector<Tensor> outputs;
};

class HostCode {
 public:
  // `code` has one public function, which calls no C and no import. Compiles on up to `jobs` threads.
  HostCode(emit::TargetCode code, const target::Target& target, int jobs);

  // One tensor for each of the signature's inputs, state included.
  Outcome run(size_t variant, std::span<const Tensor> inputs) const;

  const lower::FunctionCode& function() const { return code_.functions[0]; }

 private:
  emit::TargetCode code_;
  std::shared_ptr<uint8_t> weights_;
  std::shared_ptr<void> library_;
  int (*body_)(const mlpk_frame*) = nullptr;
};

// Loads a shared object from memory. It stays loaded as long as the handle lives.
std::shared_ptr<void> load_library(const Bytes& library);

}  // namespace mlpk::check
