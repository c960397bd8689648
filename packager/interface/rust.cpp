// The crate calls through the registry, so the generated ABI is all that it knows of C. What is the same for
// every package is in runtime/rust.
#include "packager/interface/rust.h"

#include <algorithm>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/text.h"
#include "formats/tensor/dlpack.h"
#include "formats/tensor/dtype.h"
#include "packager/ctext/names.h"

namespace mlpk {

std::string_view rust_source(std::string_view name);

namespace interface {
namespace {

constexpr std::string_view kLicence = "// SPDX-License-Identifier: 0BSD\n";

// Keywords, crates that are always there, and the crate's own modules and methods. Each is between spaces.
constexpr std::string_view kReserved =
    " abstract as async await become box crate dyn final fn gen impl in let loop macro match mod move mut"
    " override priv pub ref self super trait type unsafe unsized use where yield"
    " alloc core proc_macro std test abi call reset with_options ";

std::string identifier(const std::string& name) {
  const std::string word = c_identifier(lower_case(name));
  return kReserved.find(' ' + word + ' ') == std::string_view::npos ? word : word + '_';
}

// Only ASCII, since rustc refuses some characters even in a literal. The text is as the manifest has it.
std::string rust_literal(const std::string& text) {
  const std::string valid = valid_utf8(text);
  std::string result = "\"";
  for (std::string_view rest = valid; !rest.empty();) {
    const auto [code, length] = first_character(rest);
    rest.remove_prefix(length);
    const bool is_plain = code >= ' ' && code <= '~' && code != '"' && code != '\\';
    result += is_plain ? std::string(1, static_cast<char>(code)) : fmt::format("\\u{{{:x}}}", uint32_t{code});
  }
  return result + '"';
}

std::string doc_code(std::string_view text) {
  std::string line = c_comment_text(text);
  std::ranges::replace(line, '`', '\'');
  return "`" + line + "`";
}

// Floats that Rust lacks go as their bits. A bool output is u8: what lies past its real extent, or is left by
// a failed call, need not be a valid bool.
std::string element_type(DType dtype, bool is_input) {
  if (dtype == DType::Bool && is_input) return "bool";
  const char family = is_signed(dtype) ? 'i' : is_float(dtype) && !is_storage_only(dtype) ? 'f' : 'u';
  return fmt::format("{}{}", family, 8 * byte_size(dtype));
}

struct NamedPort {
  const manifest::Port& port;
  std::string name;  // "in_image"
};

// A function's methods of Model, and its module of sizes.
class FunctionWriter {
 public:
  FunctionWriter(const manifest::Function& function, size_t index, std::string name)
      : function_(function), index_(index), name_(std::move(name)) {
    NameScope scope;
    for (const manifest::Dimension& dim : function.free_dims) {
      dims_[dim.name] = scope.add(identifier("dim_" + dim.name));
    }
    for (const manifest::Port& port : function.inputs) {
      inputs_.push_back({port, scope.add(identifier("in_" + port.name))});
    }
    for (const manifest::Port& port : function.outputs) {
      outputs_.push_back({port, scope.add(identifier("out_" + port.name))});
    }
  }

  std::string module() const {
    std::string text = fmt::format("\n/// The sizes of `Model::{0}`.\npub mod {0} {{\n", name_);
    for (const manifest::Dimension& dim : function_.free_dims) {
      text += fmt::format("    /// The values that {} may have.\n", doc_code(dim.name));
      text += fmt::format("    pub const {}_RANGE: core::ops::RangeInclusive<usize> = {}..={};\n",
                          upper_case(dims_.at(dim.name)), dim.min, dim.max);
    }
    for (const NamedPort& input : inputs_) text += constants(input);
    for (const NamedPort& output : outputs_) text += constants(output);
    text += "\n    /// The shape of each output. Its elements are at the start of its slice.\n";
    text += "    #[derive(Clone, Copy, Debug, PartialEq, Eq)]\n    pub struct Shapes {\n";
    for (const auto& [port, name] : outputs_) {
      text += fmt::format("        /// {}\n        pub {}: [usize; {}],\n",
                          doc_code(manifest::type_text(port)), name, port.shape.size());
    }
    return text + "    }\n}\n";
  }

  std::string methods(const std::string& bounds_name) const {
    return fmt::format("\n    /// {}\n", doc_code(manifest::signature_text(function_))) +
           method(name_, true) +
           fmt::format("\n    /// The shapes that the next `{}` needs room for. Nothing is run.\n", name_) +
           method(bounds_name, false);
  }

 private:
  static std::string constants(const NamedPort& named) {
    const auto& [port, name] = named;
    int64_t count = 1;
    for (const int64_t extent : port.max_shape) count = checked_mul(count, extent);
    std::string text =
        fmt::format("    /// The most elements that {} has.\n    pub const {}_COUNT: usize = {};\n",
                    doc_code(port.name), upper_case(name), count);
    if (port.labels.empty()) return text;
    text += fmt::format(
        "    /// What its values, or its columns, stand for.\n    pub const {}_LABELS: &[&str] = &[\n",
        upper_case(name));
    for (const std::string& label : port.labels) text += fmt::format("        {},\n", rust_literal(label));
    return text + "    ];\n";
  }

  std::string input_shape(const manifest::Port& port) const {
    const auto spell = [&](const manifest::Extent& extent) {
      const auto* dim = std::get_if<std::string>(&extent);
      return dim != nullptr ? fmt::format("extent({})", dims_.at(*dim))
                            : std::to_string(std::get<int64_t>(extent));
    };
    return "[" + joined(port.shape, ", ", spell) + "]";
  }

  static std::string tensor(const NamedPort& named, std::string_view role, const std::string& shape,
                            bool runs) {
    const mlpk_dtype dtype = to_dlpack(named.port.dtype);
    return fmt::format("                Tensor::{}(({}, {}, {}), &mut {}{}),\n", runs ? role : "without_data",
                       rust_literal(named.port.name), dtype.code, dtype.bits, shape,
                       runs ? ", " + named.name : "");
  }

  std::string parameters(bool runs) const {
    std::string text = runs ? "        &mut self,\n" : "        &self,\n";
    for (const manifest::Dimension& dim : function_.free_dims) {
      text += fmt::format("        {}: usize,\n", dims_.at(dim.name));
    }
    if (!runs) return text;
    for (const auto& [port, name] : inputs_) {
      text += fmt::format("        {}: &[{}],\n", name, element_type(port.dtype, true));
    }
    for (const auto& [port, name] : outputs_) {
      text += fmt::format("        {}: &mut [{}],\n", name, element_type(port.dtype, false));
    }
    return text;
  }

  std::string method(const std::string& name, bool runs) const {
    std::string inputs;
    std::string outputs;
    std::string shapes;
    std::string results;
    for (const NamedPort& input : inputs_) inputs += tensor(input, "input", input_shape(input.port), runs);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      shapes += fmt::format("        let mut shape_{} = [0; {}];\n", i, outputs_[i].port.shape.size());
      outputs += tensor(outputs_[i], "output", fmt::format("shape_{}", i), runs);
      results += fmt::format("            {}: sizes(shape_{}),\n", outputs_[i].name, i);
    }
    return fmt::format(
        R"(    pub fn {name}(
{parameters}    ) -> Result<{module}::Shapes, Error> {{
{shapes}        self.instance.{verb}(
            {index},
            &mut [
{inputs}            ],
            &mut [
{outputs}            ],
        )?;
        Ok({module}::Shapes {{
{results}        }})
    }}
)",
        fmt::arg("name", name), fmt::arg("parameters", parameters(runs)), fmt::arg("module", name_),
        fmt::arg("shapes", shapes), fmt::arg("verb", runs ? "call" : "bound"), fmt::arg("index", index_),
        fmt::arg("inputs", inputs), fmt::arg("outputs", outputs), fmt::arg("results", results));
  }

  const manifest::Function& function_;
  size_t index_;
  std::string name_;
  std::map<std::string, std::string> dims_;  // parameters by the manifest's names
  std::vector<NamedPort> inputs_;
  std::vector<NamedPort> outputs_;
};

// At least the size of NAME_instance, which has the imports' slots, and for each function with state a
// side and the free dimensions.
// The crate holds the memory against the registry's exact figure.
int64_t instance_bound(const manifest::Manifest& manifest) {
  size_t words =
      manifest.imports.empty() ? 0 : 1 + manifest.imports.size() * sizeof(mlpk_slot) / sizeof(void*);
  for (const manifest::Function& function : manifest.functions) {
    if (function.random) ++words;
    for (const manifest::State& state : function.states) words += 1 + state.input.shape.size();
  }
  return static_cast<int64_t>(sizeof(mlpk_instance) + words * sizeof(int64_t));
}

std::string memory_constants(const manifest::Manifest& manifest, int64_t instance_bytes) {
  int64_t workspace = 0;
  int64_t scratch = 0;
  int64_t alignment = alignof(int64_t);
  for (const manifest::Target& target : manifest.targets) {
    for (const manifest::TargetFunction& needs : target.functions) {
      workspace = std::max(workspace, needs.workspace_bytes);
      scratch = std::max(scratch, needs.scratch_bytes);
      alignment = std::max(alignment, needs.alignment);
    }
  }
  return fmt::format(R"(/// The memory that a `Model` needs, at any address.
pub const MEMORY_BYTES: usize = {};

/// What each thread after the first adds to it.
pub const THREAD_BYTES: usize = {};
)",
                     checked_add(workspace, alignment - 1 + round_up(instance_bytes, alignment)), scratch);
}

std::string library_source(const manifest::Manifest& manifest, int64_t instance_bytes) {
  NameScope scope;
  std::vector<std::string> names;
  for (const manifest::Function& function : manifest.functions)
    names.push_back(scope.add(identifier(function.name)));
  std::string modules;
  std::string methods;
  for (size_t i = 0; i < names.size(); ++i) {
    const FunctionWriter writer(manifest.functions[i], i, names[i]);
    modules += writer.module();
    methods += writer.methods(scope.add(names[i] + "_bounds"));
  }
  return fmt::format(R"(//! Safe typed calls to the package `{0}`. Nothing here allocates memory.
//!
//! Tensors are dense and row-major. An input's slice has exactly the elements of its shape, and an output's
//! at least those of its bound.
#![no_std]
#![allow(non_snake_case, clippy::too_many_arguments)]

pub mod abi;
#[allow(dead_code)]
mod call;

pub use call::Error;
use call::*;

extern "C" {{
    #[link_name = "{0}_query"]
    fn query(abi_version: u32) -> *const abi::mlpk_module;
}}

{1}{2}
/// An instance of the package, with its workspace and its state.
pub struct Model<'memory> {{
    instance: Instance<'memory>,
}}

impl<'memory> Model<'memory> {{
    /// Sets up an instance for one thread, in at least `MEMORY_BYTES`.
    pub fn new(memory: &'memory mut [u8]) -> Result<Self, Error> {{
        // SAFETY: the module is the package's own, and null options are the defaults.
        let instance = unsafe {{ Instance::new(query(abi::MLPK_ABI_VERSION), memory, core::ptr::null()) }}?;
        Ok(Model {{ instance }})
    }}

    /// The same with a thread pool, a profile hook, other weights or a chosen instruction set.
    ///
    /// # Safety
    /// What the options point to must be as the ABI describes, for as long as the model lives and on whichever
    /// thread it is used.
    pub unsafe fn with_options(memory: &'memory mut [u8], options: &abi::mlpk_options) -> Result<Self, Error> {{
        Ok(Model {{ instance: Instance::new(query(abi::MLPK_ABI_VERSION), memory, options)? }})
    }}

    /// Clears the state of all functions.
    pub fn reset(&mut self) {{
        self.instance.reset()
    }}
{3}}}
)",
                     manifest.name, memory_constants(manifest, instance_bytes), modules, methods);
}

std::string build_script(const manifest::Manifest& manifest) {
  std::string targets;
  for (const manifest::Target& target : manifest.targets) {
    targets += fmt::format("    ({}, {}),\n", rust_literal(target.name), rust_literal(target.triple));
  }
  return fmt::format(R"({}
const NAME: &str = "{}";
const TARGET_VARIABLE: &str = "MLPK_{}_TARGET";
const TARGETS: &[(&str, &str)] = &[
{}];
)",
                     rust_source("build.rs"), manifest.name, upper_case(manifest.name), targets);
}

std::string cargo_manifest(const manifest::Manifest& manifest) {
  return fmt::format(R"([package]
name = "{}"
version = "0.0.0"
edition = "2021"
rust-version = "1.63"
publish = false

[features]
std = []
)",
                     identifier(manifest.name));
}

}  // namespace

std::vector<SourceFile> rust_crate(const manifest::Manifest& manifest,
                                   std::optional<int64_t> instance_bytes) {
  const auto licensed = [](std::string_view text) { return std::string(kLicence).append(text); };
  return {
      {"Cargo.toml", cargo_manifest(manifest)},
      {"build.rs", licensed(build_script(manifest))},
      {"src/abi.rs", licensed(rust_source("abi.rs"))},
      {"src/call.rs", licensed(rust_source("call.rs"))},
      {"src/lib.rs", licensed(library_source(manifest, instance_bytes.value_or(instance_bound(manifest))))}};
}

}  // namespace interface
}  // namespace mlpk
