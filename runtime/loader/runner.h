// An instance of an open package, with the memory and threads that it needs, and an instance for each of
// its imports that is bound.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "mlpk_pool.h"
#include "runtime/loader/diagnosis.h"
#include "runtime/loader/wiring.h"

namespace mlpk::loader {

class Instance {
 public:
  Instance(const Wiring& wiring, mlpk_options options);
  Instance(const Instance&) = delete;  // the code points into it
  Instance& operator=(const Instance&) = delete;

  // Without data it only gives the outputs their shapes. Fails with a full message, and otherwise allocates
  // nothing.
  void call(const char* function, const Arguments& arguments, bool with_data);

  void reset() { module_->reset(instance_.data()); }
  const char* variant() const;

 private:
  void start_pool(mlpk_options& options);
  void bind(const Wiring::Slot& slot, mlpk_options options);
  void refuse_if_unbound(size_t index) const;
  [[noreturn]] void refuse_set_up(int status, const mlpk_options& options) const;

  std::shared_ptr<const OpenPackage> package_;
  std::shared_ptr<const Code> code_;
  const mlpk_module* module_;
  std::vector<int64_t> instance_;
  mlpk_misfit own_misfit_ = {};
  mlpk_misfit* misfit_ = nullptr;  // that, or the caller's
  std::optional<Pages> workspace_;
  std::unique_ptr<mlpk_pool, void (*)(mlpk_pool*)> pool_{nullptr, mlpk_pool_destroy};
  std::map<size_t, std::unique_ptr<Instance>> callees_;  // by import
};

}  // namespace mlpk::loader
