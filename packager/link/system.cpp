#include "packager/link/system.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/imports.h"
#include "packager/ctext/names.h"

namespace mlpk::link {
namespace {

using interface::Amount;
using interface::Export;
using interface::Instance;
using interface::Layout;

// The function that satisfies an import, if it is from a member.
std::optional<Export> resolve(const System& system, const Member& importer, const manifest::Import& import) {
  const std::string name = quote(manifest::qualified_name(import));
  if (import.package == system.name) {
    fail("{} imports {}, and the linked package would be called {} too\n  choose another --name",
         importer.origin, name, system.name);
  }
  const auto provider = std::ranges::find_if(
      system.members, [&](const Member& member) { return member.record.name == import.package; });
  if (provider == system.members.end()) return std::nullopt;

  const std::vector<manifest::Function>& functions = provider->record.functions;
  if (find_named(provider->internals, manifest::qualified_name(import)) != nullptr) {
    fail("{} imports {}, which is internal to {}\n  take `internal` off it, and build that package again",
         importer.origin, name, provider->origin);
  }
  size_t function = 0;
  try {
    function = manifest::choose_function(functions, import.function.name, provider->origin);
  } catch (const Error& error) {
    fail("{} imports {}, but {}", importer.origin, name, error.what());
  }
  manifest::check_signature(import, functions[function], importer.origin, provider->origin);
  return Export{static_cast<size_t>(provider - system.members.begin()), function};
}

class TreeBuilder {
 public:
  explicit TreeBuilder(System& system) : system_(system) {
    std::vector<manifest::Linkage> linkages;
    for (const Member& member : system.members) {
      auto& callees = callees_.emplace_back();
      for (const manifest::Import& import : member.record.imports)
        callees.push_back(resolve(system, member, import));
      linkages.push_back(manifest::linkage_of(member.record));
    }
    manifest::refuse_recursion(manifest::find_recursion(linkages));
  }

  void build() {
    for (size_t member = 0; member < system_.members.size(); ++member) add_instance(member, std::nullopt);
    for (size_t member = 0; member < system_.members.size(); ++member)
      add_slots(member, system_.members[member].record.functions);
  }

 private:
  size_t add_instance(size_t member, std::optional<size_t> caller) {
    if (system_.instances.size() == kMaxInstances) {
      fail(
          "the linked package would hold more than {} instances: one for each member, and one for each path "
          "of imports\n  link fewer packages, or build those that call one another as one",
          kMaxInstances);
    }
    system_.instances.push_back({.member = member, .caller = caller});
    return system_.instances.size() - 1;
  }

  void add_slots(size_t instance, std::span<const manifest::Function> callable) {
    const size_t member = system_.instances[instance].member;
    std::set<size_t> imports;
    for (const manifest::Function& function : callable)
      imports.insert(function.imports.begin(), function.imports.end());
    for (const size_t import : imports) {
      Slot slot{.import = import, .position = system_.imports.size()};
      if (const std::optional<Export>& callee = callees_[member][import]) {
        slot.instance = add_instance(callee->member, instance);
        slot.position = callee->function;
        add_slots(*slot.instance, {&system_.members[callee->member].record.functions[callee->function], 1});
      } else {
        system_.imports.push_back(system_.members[member].record.imports[import]);
      }
      system_.instances[instance].slots.push_back(slot);
    }
  }

  System& system_;
  std::vector<std::vector<std::optional<Export>>> callees_;  // by member and import
};

Amount operator+(Amount a, Amount b) {
  return {checked_add(a.first, b.first), checked_add(a.further, b.further)};
}

Amount most(Amount a, Amount b) { return {std::max(a.first, b.first), std::max(a.further, b.further)}; }

int64_t aligned(int64_t bytes, int64_t alignment) {
  return checked_mul(ceil_div(bytes, alignment), alignment);
}

Amount workspace_of(const manifest::Target& target, int64_t alignment) {
  Amount size;
  for (const manifest::TargetFunction& function : target.functions)
    size = most(size, {function.workspace_bytes, function.scratch_bytes});
  return {aligned(size.first, alignment), aligned(size.further, alignment)};
}

bool has_state(const manifest::Target& target) {
  return std::ranges::any_of(target.functions, [](const auto& function) { return function.state_bytes > 0; });
}

Layout lay_out_workspace(const System& system, size_t machine) {
  Layout layout;
  for (size_t i = 0; i < system.instances.size(); ++i) {
    const manifest::Target& target = system.member_of(i).targets[machine];
    const Amount size = workspace_of(target, system.machines[machine].target.alignment);
    layout.regions.push_back({layout.workspace, size});
    if (has_state(target)) layout.workspace = layout.workspace + size;
  }

  const Amount bottom = layout.workspace;
  std::vector<Amount> tops;  // of the stack, while each instance runs
  for (size_t i = 0; i < system.instances.size(); ++i) {
    const std::optional<size_t> caller = system.instances[i].caller;
    Amount top = caller ? tops[*caller] : bottom;
    if (!has_state(system.member_of(i).targets[machine])) {
      layout.regions[i].offset = top;
      top = top + layout.regions[i].size;
    }
    tops.push_back(top);
    layout.workspace = most(layout.workspace, top);
  }
  return layout;
}

std::vector<size_t> order_weights(const std::vector<Member>& members) {
  std::vector<size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t i) { return std::pair(members[i].record.options.weights_section, i); });
  return order;
}

int64_t lay_out_weights(System& system, size_t machine, int64_t alignment) {
  int64_t end = 0;
  for (const size_t i : system.weights_order) {
    manifest::Weights& weights = system.members[i].record.targets[machine].weights;
    weights.path.clear();
    weights.offset = weights.member_offset = aligned(end, alignment);
    end = checked_add(weights.offset, weights.size);
  }
  return end;
}

void check_addressable(const Layout& layout, const target::Target& target) {
  if (layout.workspace.first <= target::largest_array(target)) return;
  fail("the packages need {} bytes of workspace together, which is more than {} can address\n  link fewer",
       layout.workspace.first, target.name);
}

void add_open_slots(const System& system, size_t instance, size_t function, std::vector<int64_t>& imports) {
  for (const Slot& slot : slots_of(system, instance, function)) {
    if (slot.instance) {
      add_open_slots(system, *slot.instance, slot.position, imports);
    } else {
      imports.push_back(static_cast<int64_t>(slot.position));
    }
  }
}

// Any function needs the whole workspace, since an instance sets up all of its parts.
manifest::Function describe(const System& system, const Export& source) {
  const manifest::MemberPackage& member = system.members[source.member].record;
  manifest::Function function = member.functions[source.function];
  if (function.beside) function.beside = member.name + "." + *function.beside;
  function.name = member.name + "." + function.name;
  function.symbol = unreserved(system.name + "_" + function.symbol);
  function.imports.clear();
  add_open_slots(system, source.member, source.function, function.imports);
  function.workspace_bytes = 0;
  for (const Layout& layout : system.layouts)
    function.workspace_bytes = std::max(function.workspace_bytes, layout.workspace.first);
  return function;
}

}  // namespace

std::vector<Slot> slots_of(const System& system, size_t instance, size_t function) {
  const std::vector<int64_t>& used = system.member_of(instance).functions[function].imports;
  std::vector<Slot> slots = system.instances[instance].slots;
  std::erase_if(slots, [&](const Slot& slot) { return !contains(used, static_cast<int64_t>(slot.import)); });
  return slots;
}

System make_system(std::string name, std::vector<Member> members, std::vector<Machine> machines) {
  System system{.name = std::move(name), .members = std::move(members), .machines = std::move(machines)};
  TreeBuilder(system).build();
  system.weights_order = order_weights(system.members);
  for (size_t machine = 0; machine < system.machines.size(); ++machine) {
    const target::Target& target = system.machines[machine].target;
    Layout& layout = system.layouts.emplace_back(lay_out_workspace(system, machine));
    layout.weights_bytes = lay_out_weights(system, machine, target.alignment);
    check_addressable(layout, target);
  }
  for (size_t member = 0; member < system.members.size(); ++member) {
    for (size_t function = 0; function < system.members[member].record.functions.size(); ++function)
      system.functions.push_back(describe(system, system.exports.emplace_back(Export{member, function})));
  }
  return system;
}

}  // namespace mlpk::link
