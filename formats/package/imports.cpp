#include "formats/package/imports.h"

#include <algorithm>
#include <map>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/extent.h"
#include "formats/package/manifest_text.h"

namespace mlpk::manifest {
namespace {

// Gives each of a function's dimensions a number, in the order in which its shapes first mention them. Those
// of two functions that have the same number stand for each other.
class Numbering {
 public:
  explicit Numbering(const Function& function) : function_(function) {}

  // In the dimensions of `reference`.
  ir::Dim size_of(const Extent& extent, const Numbering& reference, Sizes& sizes) {
    return sizes.size_of(function_, extent, [&](const Dimension& own) {
      const size_t number = number_of(&own);
      return sizes.symbol(number < reference.dimensions_.size() ? *reference.dimensions_[number] : own);
    });
  }

  const std::vector<const Dimension*>& dimensions() const { return dimensions_; }

  bool is_free(const Dimension* dimension) const {
    return std::ranges::any_of(function_.free_dims, [&](const Dimension& one) { return &one == dimension; });
  }

 private:
  size_t number_of(const Dimension* dimension) {
    const size_t number = std::ranges::find(dimensions_, dimension) - dimensions_.begin();
    if (number == dimensions_.size()) dimensions_.push_back(dimension);
    return number;
  }

  const Function& function_;
  std::vector<const Dimension*> dimensions_;
};

class Comparison {
 public:
  Comparison(const Function& expected, const Function& found) : expected_(expected), found_(found) {}

  std::string ports(std::string_view kind, const std::vector<Port>& expected,
                    const std::vector<Port>& found) {
    if (expected.size() != found.size())
      return fmt::format("it has {}, not {}", counted(found.size(), kind), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      if (expected[i].name != found[i].name) {
        return fmt::format("its {} {} is named {}, not {}", kind, i, quote(found[i].name),
                           quote(expected[i].name));
      }
      if (const std::string text = port(expected[i], found[i]); !text.empty())
        return fmt::format("its {} {} {}", kind, quote(found[i].name), text);
    }
    return {};
  }

  // Once the ports agree, both functions have numbered the same dimensions.
  std::string ranges() const {
    for (size_t k = 0; k < std::min(expected_.dimensions().size(), found_.dimensions().size()); ++k) {
      const Dimension& expected = *expected_.dimensions()[k];
      const Dimension& found = *found_.dimensions()[k];
      const bool is_free = found_.is_free(&found);
      if (is_free != expected_.is_free(&expected)) {
        return fmt::format("its dimension {} {} on the data", quote(found.name),
                           is_free ? "does not depend" : "depends");
      }
      if (is_free && (found.min > expected.min || found.max < expected.max)) {
        return fmt::format("its dimension {} has the range {}..{}, which does not cover {}..{}",
                           quote(found.name), found.min, found.max, expected.min, expected.max);
      }
      // The caller sizes the output at this bound.
      if (!is_free && found.max != expected.max) {
        return fmt::format("its dimension {} has the bound {}, not {}", quote(found.name), found.max,
                           expected.max);
      }
    }
    return {};
  }

 private:
  std::string port(const Port& expected, const Port& found) {
    const auto same = [&](const Extent& a, const Extent& b) {
      const ir::Dim wanted = expected_.size_of(a, expected_, sizes_);
      return found_.size_of(b, expected_, sizes_) == wanted;
    };
    if (expected.dtype != found.dtype || !std::ranges::equal(expected.shape, found.shape, same))
      return fmt::format("is {}, not {}", printable(type_text(found)), printable(type_text(expected)));
    if (expected.quantization && found.quantization && *expected.quantization != *found.quantization) {
      return fmt::format("has {}, not {}", quantization_text(*found.quantization),
                         quantization_text(*expected.quantization));
    }
    return {};
  }

  Numbering expected_;
  Numbering found_;
  Sizes sizes_;
};

// A depth-first walk with a stack of its own, since a chain of calls is as long as its packages make it.
class CycleFinder {
 public:
  explicit CycleFinder(std::span<const Linkage> packages) : packages_(packages) {}

  std::vector<std::string> from(const Linkage& package, const Function& start) {
    enter(package, start);
    while (!path_.empty()) {
      Visit& visit = path_.back();
      if (visit.next == visit.function->imports.size()) {
        is_on_path_[visit.function] = false;
        path_.pop_back();
        continue;
      }
      const Import& import = visit.package->imports[visit.function->imports[visit.next++]];
      for (const Linkage& other : packages_) {
        const Function* callee = find_callee(other, import);
        if (callee == nullptr) continue;
        if (!enter(other, *callee) && is_on_path_[callee]) return cycle_to(callee);
        break;
      }
    }
    return {};
  }

 private:
  struct Visit {
    const Linkage* package = nullptr;
    const Function* function = nullptr;
    size_t next = 0;  // among the function's imports
  };

  bool enter(const Linkage& package, const Function& function) {
    const bool is_new = is_on_path_.emplace(&function, true).second;
    if (is_new) path_.push_back({&package, &function});
    return is_new;
  }

  std::vector<std::string> cycle_to(const Function* first) const {
    std::vector<std::string> cycle;
    for (auto visit = std::ranges::find(path_, first, &Visit::function); visit != path_.end(); ++visit) {
      cycle.push_back(fmt::format("{}.{}", visit->package->name, visit->function->name));
    }
    cycle.push_back(cycle.front());
    return cycle;
  }

  std::span<const Linkage> packages_;
  std::map<const Function*, bool> is_on_path_;  // of every function that has been entered
  std::vector<Visit> path_;
};

}  // namespace

std::string qualified_name(const Import& import) { return import.package + "." + import.function.name; }

const Function* find_callee(const Linkage& package, const Import& import) {
  if (package.name == import.package) {
    const std::vector<size_t> found = functions_named(package.functions, import.function.name);
    return found.size() == 1 ? &package.functions[found[0]] : nullptr;
  }
  // In any other package, a function whose name has a dot is no member's.
  const std::string name = qualified_name(import);
  const std::string prefix = fmt::format("{}_{}_", package.name, import.package);
  const auto found = std::ranges::find(package.functions, name, &Function::name);
  return found != package.functions.end() && found->symbol.starts_with(prefix) ? &*found : nullptr;
}

std::string signature_difference(const Function& expected, const Function& found) {
  Comparison comparison(expected, found);
  std::string text = comparison.ports("input", expected.inputs, found.inputs);
  if (text.empty()) text = comparison.ports("output", expected.outputs, found.outputs);
  return text.empty() ? comparison.ranges() : text;
}

void check_signature(const Import& import, const Function& callee, std::string_view importer,
                     std::string_view provider) {
  const std::string difference = signature_difference(import.function, callee);
  if (difference.empty()) return;
  fail(
      "{0} imports {1} with another signature than it has in {2}: {3}\n"
      "  expected: {4}\n"
      "  found:    {5}\n"
      "  correct the import and build {0} again, or use the package that it was built for",
      printable(importer), quote(qualified_name(import)), printable(provider), difference,
      printable(signature_text(import.function)), printable(signature_text(callee)));
}

std::vector<std::string> find_recursion(std::span<const Linkage> packages) {
  CycleFinder finder(packages);
  for (const Linkage& package : packages) {
    for (const Function& function : package.functions) {
      if (std::vector<std::string> cycle = finder.from(package, function); !cycle.empty()) return cycle;
    }
  }
  return {};
}

std::vector<std::string> find_recursion(std::span<const Linkage> packages, const Function& start) {
  return CycleFinder(packages).from(packages[0], start);
}

void refuse_recursion(std::span<const std::string> cycle) {
  if (cycle.empty()) return;
  fail(
      "recursion is not possible, since workspace is static, but these functions form a cycle: {}\n"
      "  packages may import from each other as long as no function leads back to itself",
      joined(cycle, " -> ", printable));
}

}  // namespace mlpk::manifest
