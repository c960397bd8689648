// The kernels of a package for one target: generated for every variant, shared where equal, and printed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "packager/emit/code.h"
#include "packager/kernels/kernel.h"

namespace mlpk::emit {

struct KernelUse {
  int number = 0;
  std::string name;
  std::vector<std::optional<kernels::Argument>> arguments;  // absent where no variant reads it
  int64_t scratch_bytes = 0;
  ir::Dim work;
  bool shared = false;
};

class KernelLibrary {
 public:
  KernelLibrary(std::string prefix, const target::Target& target, kernels::Choices choices);

  // `sources` names the model's nodes, for a comment.
  KernelUse add(const plan::Call& call, std::span<const ir::Symbol> symbols, const std::string& sources);

  // Declares the kernels and defines `kernel_table[variant][name]`, with each kernel's name as its number.
  std::string table() const;

  // The kernels' files, and the prelude's headers.
  std::vector<SourceFile> sources() const;

 private:
  struct Definition {
    std::string code;       // parameters and body
    std::string arguments;  // what the uniform entry passes for them

    auto operator<=>(const Definition&) const = default;
  };

  struct Entry {
    std::string name;
    std::string comment;
    std::vector<Definition> definitions;  // by variant
    std::string header;                   // of the prelude, beyond mlpk_kernel.h
  };

  // The variant whose code this one runs for the kernel.
  size_t owner(const Entry& entry, size_t variant) const;
  std::string symbol(const Entry& entry, size_t variant) const;
  std::string define(const Entry& entry, size_t variant) const;

  std::string prefix_;
  const target::Target& target_;
  kernels::Choices choices_;
  std::vector<Entry> entries_;
  std::map<std::vector<Definition>, int> numbers_;
};

}  // namespace mlpk::emit
