#include "packager/link/target_files.h"

#include <algorithm>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/sha256.h"
#include "formats/base/suggest.h"
#include "formats/base/triple.h"
#include "packager/interface/interface.h"
#include "packager/link/interface.h"
#include "packager/package/audit.h"
#include "packager/package/consumer_files.h"
#include "packager/toolchain/linker.h"
#include "packager/toolchain/object.h"

namespace mlpk::link {
namespace {

using package::Contents;
using package::make_item;
using toolchain::Object;

toolchain::FileTree headers_of(const Contents& contents) {
  toolchain::FileTree tree;
  for (const package::Item& item : contents.items) {
    if (item.file.is<manifest::HeaderFile>()) tree[item.file->path] = item.content[0];
  }
  return tree;
}

// The members' headers go into it, so a failure need not be our own.
Bytes compile(const toolchain::FileTree& tree, const std::string& path, const std::string& triple,
              std::vector<std::string> flags, toolchain::Frames& frames) {
  flags.insert(flags.end(), {"-Iinclude", "-Os"});
  try {
    return toolchain::compile_c(tree, path, triple, flags, frames);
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
    const manifest::Function& callee =
        system.members[system.instances[*slot.instance].member].record.functions[slot.position];
    size_t count = callee.inputs.size() + callee.free_dims.size() + callee.data_dims.size();
    for (const manifest::Port& port : callee.outputs) count += 1 + port.shape.size();
    for (const manifest::State& state : callee.states) count += state.input.shape.size();
    deepest = std::max(deepest, checked_add(kPackedFrame + kBytesEach * static_cast<int64_t>(count),
                                            stack_bound(system, machine, *slot.instance, slot.position)));
  }
  const manifest::Target& own = system.members[system.instances[instance].member].record.targets[machine];
  return checked_add(own.functions[function].stack_bytes, deepest);
}

class TargetLinker {
 public:
  TargetLinker(const System& system, size_t machine, Contents& contents)
      : system_(system),
        machine_(machine),
        contents_(contents),
        target_(system.machines[machine].manifest),
        folder_(fmt::format("targets/{}/", target_.name)) {}

  void add() {
    add_own_code();
    std::string member_rules;
    for (const Member& member : system_.members) member_rules += take_objects(member.record.name);
    describe_functions();

    const toolchain::DataSymbol symbol = weights_symbol();
    toolchain::LibraryHead head(objects_, symbol, target_.triple, target_.flags);
    audit(head.placeholder());
    if (is_linux(target_.triple)) add_loadable();

    const Chunks weights = weight_chunks(symbol);
    target_.weights = {.path = fmt::format("{}lib{}.a", folder_, system_.name),
                       .size = symbol.size,
                       .sha256 = sha256(weights)};
    target_.build_id = build_id(system_, machine_);
    const bool weights_in_c = target::has_weights_in_c(system_.machines[machine_].target);
    if (weights_in_c) add_weights_source(symbol);
    contents_.libraries.push_back(
        {.head = std::move(head),
         .weights = weights,
         .makefile =
             package::makefile(system_.name, target_, symbol, weights_in_c, sources_) + member_rules});
    contents_.manifest.targets.push_back(std::move(target_));
  }

 private:
  template <class Kind>
  void add_file(const std::string& path, const Bytes& content) {
    contents_.items.push_back(make_item<Kind>(folder_ + path, {content}, target_.name));
  }

  void add_own_code() {
    sources_ = {{system_.name + "_entry.c", emit_entry_points(system_, machine_)},
                {system_.name + "_metadata.c", emit_metadata(system_, machine_)}};
    for (SourceFile& header : interface::runtime_files().sources) sources_.push_back(std::move(header));
    toolchain::FileTree tree = headers_of(contents_);
    for (const SourceFile& source : sources_) {
      const std::string path = "src/" + source.name;
      add_file<manifest::SourceFile>(path, tree[path] = Bytes(source.text));
    }
    for (const SourceFile& source : sources_) {
      if (!source.name.ends_with(".c")) continue;
      toolchain::Frames frames;
      const Object& object = objects_.emplace_back(
          Object{path_stem(source.name) + ".o",
                 compile(tree, "src/" + source.name, target_.triple, target_.flags, frames)});
      add_file<manifest::ObjectFile>("obj/" + object.name, object.bytes);
      frames_.merge(frames);
    }
  }

  // In the library each has its member's name and a dot in front, since `ar` tells objects by name alone.
  // Gives the rules that rebuild them.
  std::string take_objects(const std::string& member) {
    const std::string folder = member_folder(target_.name, "obj", member);
    std::string list;
    for (const package::Item& item : contents_.items) {
      if (!item.file->path.starts_with(folder)) continue;
      const std::string name = member + "." + item.file->path.substr(folder.size());
      if (!is_plain_word(name) || !name.ends_with(".o"))
        fail("{} cannot be linked: {} is no object's name\n  build it again", member, quote(item.file->path));
      objects_.push_back({name, item.content[0]});
      list += " \\\n  $(OUT)/" + name;
    }
    return fmt::format(R"(
# The member {0}. Its own rules have the flags of each source.
OBJECTS_OF_{0} ={1}
OBJECTS += $(OBJECTS_OF_{0})
$(OUT)/lib{2}.a: $(OBJECTS_OF_{0})
$(OBJECTS_OF_{0}): $(OUT)/{0}.%.o: $(wildcard $(SRC)members/{0}/*) | $(OUT)
	$(MAKE) --no-print-directory -f $(SRC)members/{0}/{3} OUT=$(OUT)/objects/{0} \
	  'CPPFLAGS=-I$(SRC)../../../include $(subst ','\'',$(CPPFLAGS))' $(OUT)/objects/{0}/$*.o
	mv $(OUT)/objects/{0}/$*.o $@
)",
                       member, list, system_.name, kMemberMakefile);
  }

  void describe_functions() {
    const Amount& workspace = system_.layouts[machine_].workspace;
    for (size_t i = 0; i < system_.functions.size(); ++i) {
      const auto [member, position] = system_.exports[i];
      manifest::TargetFunction needs = system_.members[member].record.targets[machine_].functions[position];
      needs.name = system_.functions[i].name;
      needs.workspace_bytes = workspace.first;
      needs.scratch_bytes = workspace.further;
      needs.alignment = system_.machines[machine_].target.alignment;
      needs.stack_bytes = checked_add(frames_[system_.functions[i].symbol] + toolchain::kFrameOverhead,
                                      stack_bound(system_, machine_, member, position));
      target_.functions.push_back(std::move(needs));
    }
  }

  // Each member's code knows its weights by its own symbol, so there is none for the whole.
  toolchain::DataSymbol weights_symbol() const {
    const bool is_elf = toolchain::format_of(target_.triple) == toolchain::Format::Elf;
    toolchain::DataSymbol whole{.name = system_.name + "_weights",
                                .size = system_.layouts[machine_].weights_bytes,
                                .alignment = system_.machines[machine_].target.alignment};
    for (const Member* member : members_by_weights()) {
      const manifest::Weights& weights = member->record.targets[machine_].weights;
      whole.parts.push_back({.name = member->record.name + "_weights",
                             .size = weights.size,
                             .alignment = whole.alignment,
                             .section = is_elf ? member->record.options.weights_section.value_or("") : "",
                             .offset = weights.offset});
      toolchain::DataSymbol& part = whole.parts.back();
      if (part.section.empty()) part.section = toolchain::section_for(part.name, whole.size, target_.triple);
    }
    return whole;
  }

  Chunks weight_chunks(const toolchain::DataSymbol& whole) const {
    const std::vector<const Member*> members = members_by_weights();
    Chunks chunks;
    int64_t end = 0;
    for (size_t i = 0; i < members.size(); ++i) {
      const toolchain::DataSymbol& part = whole.parts[i];
      if (part.offset > end) chunks.push_back(Bytes::zeros(part.offset - end));
      if (part.size > 0) chunks.push_back(members[i]->weights[machine_]);
      end = part.offset + part.size;
    }
    return chunks;
  }

  void add_weights_source(const toolchain::DataSymbol& whole) {
    const std::vector<const Member*> members = members_by_weights();
    std::string text;
    for (size_t i = 0; i < members.size(); ++i)
      text += (i == 0 ? "" : "\n") + package::weights_source(whole.parts[i], {members[i]->weights[machine_]});
    add_file<manifest::SourceFile>(fmt::format("src/{}.c", whole.name), Bytes(std::move(text)));
  }

  std::vector<const Member*> members_by_weights() const {
    std::vector<const Member*> members;
    for (const size_t i : system_.weights_order) members.push_back(&system_.members[i]);
    return members;
  }

  void audit(const Object& weights) {
    std::vector<Object> objects = objects_;
    objects.push_back(weights);
    const package::Audit found = package::audit(objects, system_.name, target_, contents_.manifest.members);
    if (!found.violations.empty()) {
      fail("the packages' code for {} does not go together{}\n  build them again", target_.name,
           found.violations);
    }
    std::vector<manifest::Symbol>& symbols = contents_.manifest.symbols;
    symbols.insert(symbols.end(), found.symbols.begin(), found.symbols.end());
    target_.code_bytes = found.code_bytes;
  }

  void add_loadable() {
    std::vector<std::string> without_weights;
    for (const Member& member : system_.members)
      without_weights.push_back(fmt::format("--defsym={0}_weights={0}_descriptor", member.record.name));
    std::vector<Bytes> code;
    for (const Object& object : objects_) code.push_back(object.bytes);
    add_file<manifest::LoadableFile>("code.so", toolchain::link_shared(code, without_weights));
  }

  const System& system_;
  size_t machine_;
  Contents& contents_;
  manifest::Target target_;
  std::string folder_;
  std::vector<SourceFile> sources_;
  std::vector<Object> objects_;
  toolchain::Frames frames_;  // of the link's own functions
};

}  // namespace

void add_target(const System& system, size_t machine, Contents& contents) {
  TargetLinker(system, machine, contents).add();
}

// The host has the widest pointers.
int64_t instance_bound(const System& system, const Contents& contents) {
  toolchain::FileTree tree = headers_of(contents);
  tree["size.c"] =
      Bytes(fmt::format("#include \"{0}.h\"\nconst char size[sizeof({0}_instance)] = {{1}};\n", system.name));
  toolchain::Frames frames;
  const Bytes object = compile(tree, "size.c", target::default_target().triple, {}, frames);
  const std::vector<toolchain::ObjectSymbol> symbols = toolchain::read_object(object, "size.o").symbols;
  return std::ranges::find(symbols, "size", &toolchain::ObjectSymbol::name)->size;
}

}  // namespace mlpk::link
