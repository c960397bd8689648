#include "packager/interface/linked.h"

#include "formats/package/imports.h"
#include "formats/package/manifest_text.h"
#include "formats/tensor/dtype.h"
#include "formats/value/json.h"
#include "packager/ctext/names.h"
#include "packager/interface/identity.h"
#include "packager/interface/interface_parts.h"

namespace mlpk::interface {
namespace {

// The member of NAME_instance.
std::string field(const System& system, size_t instance) {
  return system.instances[instance].caller ? fmt::format("callee_{}", instance)
                                           : "member_" + system.member_of(instance).name;
}

std::string registry(const manifest::MemberPackage& member) {
  return member.name + "_query(MLPK_ABI_VERSION)";
}

// The symbol of the member's function that one of the system's hands on to.
const std::string& callee_of(const System& system, size_t index) {
  const auto [member, function] = system.exports[index];
  return system.member_of(member).functions[function].symbol;
}

struct Parameters {
  std::vector<std::string> declarations;
  std::vector<std::string> names;
};

// Those of a typed function, after the instance.
Parameters parameters_of(const System& system, size_t index) {
  const manifest::Function& function = system.functions[index];
  Parameters parameters;
  NameScope scope;
  scope.add_exactly(callee_of(system, index));  // which a parameter must not hide
  const auto add = [&](const std::string& type, const std::string& name) {
    parameters.names.push_back(scope.add(name));
    parameters.declarations.push_back(type + " " + parameters.names.back());
  };
  for (const manifest::Dimension& dim : function.free_dims) add("int64_t", "dim_" + dim.name);
  for (const manifest::Port& port : function.inputs)
    add(fmt::format("const {}*", info(port.dtype).c_type), "in_" + port.name);
  for (const manifest::Port& port : function.outputs)
    add(fmt::format("{}*", info(port.dtype).c_type), "out_" + port.name);
  for (const manifest::Dimension& dim : function.data_dims) add("int64_t*", "dim_" + dim.name);
  return parameters;
}

std::string prototype(const System& system, size_t index) {
  std::vector<std::string> parameters = parameters_of(system, index).declarations;
  parameters.insert(parameters.begin(), system.name + "_instance* instance");
  return c_list("int " + system.functions[index].symbol + "(", parameters, ")");
}

// Calls `visit` with each slot that stays an import of the system, and the number of its instance.
template <class Visit>
void for_open_slots(const System& system, const Visit& visit) {
  for (size_t i = 0; i < system.instances.size(); ++i) {
    for (const Slot& slot : system.instances[i].slots) {
      if (!slot.instance) visit(slot, i);
    }
  }
}

void write_instance(CText& out, const System& system) {
  out.line(
      R"(/* For one thread at a time, whichever members it calls, since they share the workspace. Only the
   functions below write it. */
typedef struct {}_instance {{
  mlpk_instance base;)",
      system.name);
  if (!system.imports.empty()) out.line("  uint32_t running; /* so that an import cannot call back in */");
  for (size_t i = 0; i < system.instances.size(); ++i) {
    const std::optional<size_t> caller = system.instances[i].caller;
    // With `struct`, C++ allows a field that is spelled like a type.
    out.line("  struct {}_instance {};{}", system.member_of(i).name, field(system, i),
             caller ? fmt::format(" /* for an import of {} */", field(system, *caller)) : "");
  }
  out.line("}} {}_instance;\n", system.name);
}

void declare_bind(CText& out, const System& system) {
  if (system.imports.empty()) return;
  out.line(R"(/* Binds an import that no member has, after init. Each takes an instance of its own. */
int {0}_bind({0}_instance* instance, uint32_t index, const mlpk_slot* slot);
)",
           system.name);
  std::vector<size_t> importers(system.imports.size());
  for_open_slots(system, [&](const Slot& slot, size_t instance) { importers[slot.position] = instance; });
  NameScope scope;
  for (size_t i = 0; i < system.imports.size(); ++i) {
    const manifest::Import& import = system.imports[i];
    const std::string macro = system.name + "_IMPORT_" + c_word(manifest::qualified_name(import));
    out.line("/* {}, for {} */", c_comment_text(import_text(import)), field(system, importers[i]));
    out.line("#define {} {}\n", upper_case(scope.add_exactly(macro)), i);
  }
}

// A source's start. The members' own sources get MLPK_HIDDEN from the kernels' headers.
CText start_source(const System& system, size_t machine, std::string_view purpose) {
  CText out(fmt::format("{} of the linked package {} for {}.", purpose, system.name,
                        system.machines[machine].target.name));
  include_own_header(out, system.name);
  out.line("#include \"mlpk_entry.h\"\n");
  out.line(R"(#if defined(__GNUC__) && !defined(_WIN32)
#define MLPK_HIDDEN __attribute__((visibility("hidden")))
#else
#define MLPK_HIDDEN
#endif
)");
  return out;
}

std::string amount_text(const Amount& amount) {
  return amount.further == 0
             ? std::to_string(amount.first)
             : fmt::format("{} + (size_t)(own.threads - 1) * {}", amount.first, amount.further);
}

void write_parts(CText& out, const System& system, size_t machine) {
  out.line(R"(/* Each member reads its part of the weights that were given, or else its own. */
static int mlpk_set_up_parts({}_instance* instance) {{
  uint8_t* const workspace = instance->base.workspace;
  const uint8_t* const weights = (const uint8_t*)instance->base.options.weights;
  mlpk_options own = instance->base.options;
  int status = MLPK_OK;)",
           system.name);
  for (size_t i = 0; i < system.instances.size(); ++i) {
    const manifest::MemberPackage& member = system.member_of(i);
    const Region& region = system.layouts[machine].regions[i];
    out.blank();
    if (i == system.members.size())
      out.line("  own.profile = NULL; /* a callee's steps are not its caller's */");
    out.line("  mlpk_pass_options(&own, &instance->base.options, {});", registry(member));
    out.line("  own.weights = weights ? weights + {} : NULL;", member.targets[machine].weights.offset);
    out.line("{}", c_list("  status = " + member.name + "_init(",
                          {"&instance->" + field(system, i), "workspace + " + amount_text(region.offset),
                           amount_text(region.size), "&own"},
                          ");"));
    out.line("  if (status != MLPK_OK) return status;");
  }
  for (size_t i = 0; i < system.instances.size(); ++i) {
    for (const Slot& slot : system.instances[i].slots) {
      if (!slot.instance) continue;
      const manifest::MemberPackage& caller = system.member_of(i);
      out.line(R"(
  if (status == MLPK_OK) {{ /* {} */
    const mlpk_module* const callee = {};
    const mlpk_slot slot = {{callee->functions[{}], &instance->{}, callee->reset}};
    status = {}_bind(&instance->{}, {}, &slot);
  }})",
               c_comment_text(manifest::qualified_name(caller.imports[slot.import])),
               registry(system.member_of(*slot.instance)), slot.position, field(system, *slot.instance),
               caller.name, field(system, i), slot.import);
    }
  }
  out.line("  return status;\n}}\n");
}

void write_init(CText& out, const System& system, size_t machine) {
  const Amount& workspace = system.layouts[machine].workspace;
  open_init(out, system.name, system.machines[machine].target, {workspace.first, workspace.further}, false);
  out.line("  if (status == MLPK_OK) status = mlpk_set_up_parts(instance);");
  out.line("  if (status != MLPK_OK) instance->base.workspace = NULL;");
  out.line("{}  return status;\n}}\n", system.imports.empty() ? "" : "  instance->running = 0;\n");
}

// Each member resets its callees.
void write_reset(CText& out, const System& system) {
  out.line("void {0}_reset({0}_instance* instance) {{", system.name);
  out.line("  if (!instance || !instance->base.workspace) return;");
  for (size_t i = 0; i < system.members.size(); ++i)
    out.line("  {}_reset(&instance->{});", system.member_of(i).name, field(system, i));
  out.line("}}");
}

void write_bind(CText& out, const System& system) {
  if (system.imports.empty()) return;
  out.line("\nint {0}_bind({0}_instance* instance, uint32_t index, const mlpk_slot* slot) {{", system.name);
  out.line("  if (!instance || !instance->base.workspace) return MLPK_ERROR_INSTANCE;\n  switch (index) {{");
  for_open_slots(system, [&](const Slot& slot, size_t instance) {
    out.line("    case {}: return {}_bind(&instance->{}, {}, slot);", slot.position,
             system.member_of(instance).name, field(system, instance), slot.import);
  });
  out.line("    default: return MLPK_ERROR_ARGUMENT;\n  }}\n}}");
}

// The end of a function that hands on to a member. An import that led back into the instance would write over
// the workspace of the member that waits for it.
void write_handover(CText& out, bool may_be_reentered, const std::string& self, const std::string& callee,
                    const std::vector<std::string>& arguments) {
  out.line("  if (!{0} || !{0}->base.workspace) return MLPK_ERROR_INSTANCE;", self);
  if (!may_be_reentered) {
    out.line("{}\n}}", c_list("  return " + callee + "(", arguments, ");"));
    return;
  }
  out.line("  if ({0}->running) return MLPK_ERROR_IMPORT;\n  {0}->running = 1;", self);
  out.line("{}", c_list("  const int status = " + callee + "(", arguments, ");"));
  out.line("  {}->running = 0;\n  return status;\n}}", self);
}

std::string mark_of(const System& system) {
  std::vector<std::string> ids(system.machines.size());
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = build_id(system, i);
  return build_mark(system.name, ids);
}

}  // namespace

std::string build_id(const System& system, size_t machine) {
  std::vector<std::string> parts = {system.name};
  for (const Member& member : system.members)
    parts.insert(parts.end(), {member.record.name, value::to_json(member.record.targets[machine])});
  return build_id(parts);
}

std::string linked_header(const System& system) {
  CText out(fmt::format(R"(The typed API of {0}, which links the packages below. Link with -l{0}.

   Its functions are theirs, on one instance in which their imports are bound. Their headers have the tensors'
   sizes, and their own functions still work on instances of their own.
)",
                        system.name));
  write_header_guard(out, system.name, mark_of(system));
  for (const Member& member : system.members) out.line("#include \"{}.h\"", member.record.name);
  out.line("\n#ifdef __cplusplus\nextern \"C\" {{\n#endif\n");
  write_mark_reference(out, mark_of(system));

  std::vector<PackageApi> sizes;
  for (size_t i = 0; i < system.machines.size(); ++i) {
    sizes.push_back({.name = system.name,
                     .target = &system.machines[i].target,
                     .workspace_bytes = system.layouts[i].workspace.first,
                     .scratch_bytes = system.layouts[i].workspace.further});
  }
  write_sizes(out, sizes);
  write_instance(out, system);
  out.line(
      R"(/* Sets up every member and binds their imports. The workspace belongs to the instance for as long as that
   is used. The instance points into itself, so it must not be moved. options may be null. */
int {0}_init({0}_instance* instance, void* workspace, size_t bytes, const mlpk_options* options);

/* Clears the state of every member. */
void {0}_reset({0}_instance* instance);

/* The registry of all the members' functions, given MLPK_ABI_VERSION. */
const mlpk_module* {0}_query(uint32_t abi_version);
)",
      system.name);
  declare_bind(out, system);
  for (size_t i = 0; i < system.functions.size(); ++i) {
    out.line("/* {} */\n{};\n", c_comment_text(manifest::signature_text(system.functions[i])),
             prototype(system, i));
  }
  out.line("#ifdef __cplusplus\n}}\n#endif\n\n#endif");
  return out.text();
}

static std::string entry_points(const System& system, size_t machine) {
  CText out = start_source(system, machine, "The typed entry points");
  out.line("extern MLPK_HIDDEN const char {}_descriptor[];\n", system.name);
  write_mark_definition(out, mark_of(system));
  write_parts(out, system, machine);
  write_init(out, system, machine);
  write_reset(out, system);
  write_bind(out, system);
  for (size_t i = 0; i < system.functions.size(); ++i) {
    std::vector<std::string> arguments = parameters_of(system, i).names;
    arguments.insert(arguments.begin(), "&instance->" + field(system, system.exports[i].member));
    out.line("\n{} {{", prototype(system, i));
    write_handover(out, !system.imports.empty(), "instance", callee_of(system, i), arguments);
  }
  return out.text();
}

static std::string metadata(const System& system, size_t machine) {
  const target::Target& target = system.machines[machine].target;
  manifest::Descriptor descriptor{.name = system.name,
                                  .target = target.name,
                                  .functions = system.functions,
                                  .imports = system.imports,
                                  .members = std::vector<std::string>(),
                                  .build_id = build_id(system, machine)};
  for (const Member& member : system.members) {
    descriptor.members->push_back(member.record.name);
    for (const manifest::Internal& internal : member.internals) descriptor.internals.push_back(internal);
  }

  CText out = start_source(system, machine, "The metadata module");
  write_descriptor(out, descriptor);
  for (size_t i = 0; i < system.functions.size(); ++i) {
    const auto [member, function] = system.exports[i];
    write_function_entry(out, system.functions[i], i);
    for (const bool runs : {false, true}) {
      out.line("{} {{", packed_head(runs ? "call" : "shapes", i));
      out.line("  {0}_instance* const self = ({0}_instance*)instance;", system.name);
      write_handover(out, runs && !system.imports.empty(), "self",
                     fmt::format("{}->functions[{}]->{}", registry(system.member_of(member)), function,
                                 runs ? "call" : "output_shapes"),
                     {"&self->" + field(system, member), "inputs", "input_count", "outputs", "output_count"});
      if (!runs) out.blank();
    }
  }
  const Layout& layout = system.layouts[machine];
  write_module(out, descriptor, target,
               {layout.workspace.first, layout.workspace.further, layout.weights_bytes});
  return out.text();
}

std::vector<SourceFile> linked_sources(const System& system, size_t machine) {
  return with_entry_headers(system.name, entry_points(system, machine), metadata(system, machine));
}

}  // namespace mlpk::interface
