#include "packager/link/target_files.h"

#include <algorithm>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/interface/linked.h"
#include "packager/package/library.h"
#include "packager/toolchain/object.h"

namespace mlpk::link {
namespace {

using package::Contents;

// The members' headers go into what a link compiles, so a failure need not be our own.
template <class Compile>
auto compiling(const Compile& compile) {
  try {
    return compile();
  } catch (const InternalError& error) {
    fail("the packages' headers and targets do not go together\n  build them again with this mlpack\n  {}",
         error.what());
  }
}

// Without the frames of the callees that are not members. A callee is reached through its packed function,
// whose frame holds a few words for each tensor and dimension.
int64_t stack_bound(const System& system, size_t machine, size_t instance, size_t function) {
  constexpr int64_t kPackedFrame = toolchain::kFrameOverhead + 64;
  constexpr int64_t kBytesEach = 16;
  int64_t deepest = 0;
  for (const Slot& slot : slots_of(system, instance, function)) {
    if (!slot.instance) continue;
    const manifest::Function& callee = system.member_of(*slot.instance).functions[slot.position];
    size_t count = callee.inputs.size() + callee.free_dims.size() + callee.data_dims.size();
    for (const manifest::Port& port : callee.outputs) count += 1 + port.shape.size();
    for (const manifest::State& state : callee.states) count += state.input.shape.size();
    deepest = std::max(deepest, checked_add(kPackedFrame + kBytesEach * static_cast<int64_t>(count),
                                            stack_bound(system, machine, *slot.instance, slot.position)));
  }
  return checked_add(system.member_of(instance).targets[machine].functions[function].stack_bytes, deepest);
}

// In the library each has its member's name and a dot in front, since `ar` tells objects by name alone.
void take_objects(const std::string& member, const Contents& contents, package::Library& library) {
  const std::string folder = member_folder(library.target.name, "obj", member);
  std::string list;
  for (const package::Item& item : contents.items) {
    if (!item.file->path.starts_with(folder)) continue;
    const std::string name = member + "." + item.file->path.substr(folder.size());
    if (!is_plain_word(name) || !name.ends_with(".o"))
      fail("{} cannot be linked: {} is no object's name\n  build it again", member, quote(item.file->path));
    library.objects.push_back({name, item.content[0]});
    list += " \\\n  $(OUT)/" + name;
  }
  library.more_rules += fmt::format(R"(
# The member {0}. Its own rules have the flags of each source.
OBJECTS_OF_{0} ={1}
OBJECTS += $(OBJECTS_OF_{0})
$(OUT)/lib{2}.a: $(OBJECTS_OF_{0})
$(OBJECTS_OF_{0}): $(OUT)/{0}.%.o: $(wildcard $(SRC)members/{0}/*) | $(OUT)
	$(MAKE) --no-print-directory -f $(SRC)members/{0}/{3} OUT=$(OUT)/objects/{0} \
	  'CPPFLAGS=-I$(SRC)../../../include $(subst ','\'',$(CPPFLAGS))' $(OUT)/objects/{0}/$*.o
	mv $(OUT)/objects/{0}/$*.o $@
)",
                                    member, list, contents.manifest.name, kMemberMakefile);
}

// Each member's code knows its weights by its own symbol, so there is none for the whole.
void take_weights(const System& system, size_t machine, package::Library& library) {
  toolchain::DataSymbol& whole = library.symbol;
  whole = {system.name + "_weights", system.layouts[machine].weights_bytes,
           system.machines[machine].target.alignment};
  library.target.weights.size = whole.size;
  for (const size_t i : system.weights_order) {
    const manifest::MemberPackage& member = system.members[i].record;
    const manifest::Weights& weights = member.targets[machine].weights;
    toolchain::DataSymbol part{.name = member.name + "_weights",
                               .size = weights.size,
                               .alignment = whole.alignment,
                               .offset = weights.offset};
    part.section = toolchain::section_for(part.name, whole.size, library.target.triple,
                                          member.options.weights_section.value_or(""));
    whole.parts.push_back(part);
    library.weights.push_back({system.members[i].weights[machine]});
  }
}

}  // namespace

void add_target(const System& system, size_t machine, Contents& contents) {
  const target::Target& target = system.machines[machine].target;
  package::Library library{.target = system.machines[machine].manifest,
                           .sources = interface::linked_sources(system, machine),
                           .has_weights_in_c = target::has_weights_in_c(target)};
  library.target.build_id = build_id(system, machine);
  const auto for_size = [](const SourceFile&) { return std::vector<std::string>{"-Os"}; };
  auto frames = compiling([&] { return compile_library(library, for_size, 1, {}, contents); })[0].frames;
  for (const Member& member : system.members) take_objects(member.record.name, contents, library);
  take_weights(system, machine, library);

  for (size_t i = 0; i < system.functions.size(); ++i) {
    const auto [member, position] = system.exports[i];
    manifest::TargetFunction needs = system.members[member].record.targets[machine].functions[position];
    needs.name = system.functions[i].name;
    needs.workspace_bytes = system.layouts[machine].workspace.first;
    needs.scratch_bytes = system.layouts[machine].workspace.further;
    needs.alignment = target.alignment;
    needs.stack_bytes = checked_add(frames[system.functions[i].symbol] + toolchain::kFrameOverhead,
                                    stack_bound(system, machine, member, position));
    library.target.functions.push_back(std::move(needs));
  }
  const auto refuse = [&](const std::string& violations) {
    fail("the packages' code for {} does not go together{}\n  build them again", target.name, violations);
  };
  finish_library(std::move(library), refuse, contents);
}

// The host has the widest pointers.
int64_t instance_bound(const System& system, const Contents& contents) {
  toolchain::FileTree tree = headers_of(contents);
  tree["size.c"] =
      Bytes(fmt::format("#include \"{0}.h\"\nconst char size[sizeof({0}_instance)] = {{1}};\n", system.name));
  const Bytes object = compiling([&] {
    return toolchain::compile_c(tree, "size.c", target::default_target().triple,
                                std::vector<std::string>{"-Iinclude"});
  });
  const std::vector<toolchain::ObjectSymbol> symbols = toolchain::read_object(object, "size.o").symbols;
  return std::ranges::find(symbols, "size", &toolchain::ObjectSymbol::name)->size;
}

}  // namespace mlpk::link
