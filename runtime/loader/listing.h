// A manifest's functions in the form of a registry, so that callers list them without loading any code.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "formats/base/lists.h"
#include "formats/package/manifest.h"
#include "mlpk/abi.h"

namespace mlpk::loader {

class Listing {
 public:
  Listing(std::vector<manifest::Function> functions, std::vector<manifest::Internal> internals,
          std::string origin);
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;

  size_t size() const { return entries_.size(); }
  const mlpk_function& function(size_t index) const { return entries_[index].function; }
  const manifest::Function& details(size_t index) const { return details_[index]; }

  // A null name stands for the only function. Fails with suggestions.
  size_t find(const char* name) const;
  bool has(std::string_view name) const { return find_named(details_, name) != nullptr; }

  // Fails unless the code's registry takes and gives the same tensors, over the same ranges.
  void check_against(const mlpk_module& module) const;

 private:
  struct Entry {
    mlpk_function function{};
    std::string signature;
    std::vector<mlpk_port> inputs;
    std::vector<mlpk_port> outputs;
    std::vector<mlpk_dimension> dimensions;
  };

  void add(const manifest::Function& function);
  mlpk_port to_port(const manifest::Function& function, const manifest::Port& port, bool is_input);

  std::vector<manifest::Function> details_;
  std::vector<manifest::Internal> internals_;
  std::string origin_;
  std::deque<Entry> entries_;  // deques, since the entries point into themselves and into the shapes
  std::deque<std::vector<int64_t>> shapes_;
};

// The position of a function's input or output. Fails with suggestions.
size_t find_port(const mlpk_function& function, const char* name, bool is_input);

// "f32[1,seq]" for an input, and "f32[1,?]" for an output.
std::string type_text(const mlpk_function& function, const mlpk_port& port, bool is_input);

// The same for a caller's tensor, whatever it holds.
std::string type_text(const mlpk_tensor& tensor);

}  // namespace mlpk::loader
