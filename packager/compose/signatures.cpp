#include "packager/compose/signatures.h"

#include <algorithm>
#include <functional>
#include <set>

#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/size/formula.h"
#include "packager/ir/function.h"

namespace mlpk::compose {
namespace {

constexpr std::string_view kExample = "(image: f32[1,64]) -> (scores: f32[1,10])";

// One size. `symbols` may have names that are no words; any other name is passed to `declare`.
ir::Dim parse_size(std::string_view text, const std::vector<ir::Symbol>& symbols,
                   const std::function<ir::Dim(const std::string& name)>& declare) {
  std::vector<std::string> names = {std::string(ir::kLeadingAxes)};
  for (const ir::Symbol& symbol : symbols) names.emplace_back(symbol.name);
  return ir::parse_formula(text, names, [&](const std::string& name) {
    const auto symbol = std::ranges::find(symbols, name, &ir::Symbol::name);
    return symbol != symbols.end() ? ir::Dim(*symbol) : declare(name);
  });
}

// The parts between the commas that no bracket encloses.
std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> parts;
  if (trimmed(text).empty()) return parts;
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == ',' && depth == 0)) {
      parts.push_back(trimmed(text.substr(start, at - start)));
      start = at + 1;
    } else if (text[at] == '[' || text[at] == '(') {
      ++depth;
    } else if (text[at] == ']' || text[at] == ')') {
      --depth;
    }
  }
  return parts;
}

DType parse_dtype(std::string_view text) {
  if (const std::optional<DType> dtype = dtype_from_name(text)) return *dtype;
  for (const DTypeInfo& known : all_dtypes()) {
    if (known.c_type == text && !is_storage_only(known.dtype) && known.dtype != DType::Bool)
      fail("{} is not an element type\n  did you mean {}?", quote(text), quote(known.name));
  }
  fail("{} is not an element type{}", quote(text), suggest_and_list(text, names_of(all_dtypes()), "types"));
}

class SignatureParser {
 public:
  explicit SignatureParser(const Ranges& ranges) : ranges_(ranges) {}

  ir::Signature parse(std::string_view text) && {
    const size_t arrow = text.find("->");
    const std::string_view left = trimmed(text.substr(0, arrow));
    const std::string_view right = arrow == std::string_view::npos ? "" : trimmed(text.substr(arrow + 2));
    // `mlpack inspect` prints the function's name in front.
    const size_t open = left.find('(');
    if (open == std::string_view::npos || !left.ends_with(')') || !right.starts_with('(') ||
        !right.ends_with(')'))
      fail("{} is not a signature\n  write one as in \"{}\"", quote(text), kExample);

    signature_.inputs = ports(left.substr(open + 1, left.size() - open - 2), true);
    signature_.free_symbols = static_cast<int>(signature_.symbols.size());
    signature_.outputs = ports(right.substr(1, right.size() - 2), false);
    return std::move(signature_);
  }

 private:
  std::vector<ir::Port> ports(std::string_view text, bool are_inputs) {
    std::vector<ir::Port> ports;
    std::set<std::string> names;
    for (const std::string_view part : split_list(text)) {
      if (signature_.inputs.size() + ports.size() == kMaxPorts)
        fail("a signature may have {} inputs and outputs", kMaxPorts);
      ir::Port next = port(part, are_inputs);
      if (next.name.size() > kMaxNameBytes) fail("a name in a signature may have {} bytes", kMaxNameBytes);
      if (!names.insert(next.name).second)
        fail("two {} have the name {}", are_inputs ? "inputs" : "outputs", quote(next.name));
      ports.push_back(std::move(next));
    }
    return ports;
  }

  ir::Port port(std::string_view text, bool is_input) {
    const size_t colon = text.rfind(':');  // a model's names may hold one too
    if (colon == std::string_view::npos || trimmed(text.substr(0, colon)).empty())
      fail("{} is not a name and a type\n  write a signature as in \"{}\"", quote(text), kExample);
    const std::string_view type = trimmed(text.substr(colon + 1));
    const size_t open = type.find('[');
    const bool is_text =
        type.starts_with("utf8[") && type.find(',') == std::string_view::npos && !type.ends_with("[]");
    ir::Port port{std::string(trimmed(text.substr(0, colon))),
                  {is_text ? DType::U8 : parse_dtype(trimmed(type.substr(0, open)))}};
    if (is_text) port.role = ir::Role::Utf8;
    if (open == std::string_view::npos) return port;
    if (!type.ends_with(']')) fail("the shape of {} does not end with ]", quote(port.name));

    for (const std::string_view size : split_list(type.substr(open + 1, type.size() - open - 2))) {
      if (port.type.shape.size() == kMaxFileRank)
        fail("the shape of {} has more than {} axes", quote(port.name), kMaxFileRank);
      const auto declare = [&](const std::string& name) { return new_dimension(name, is_input); };
      const ir::Dim dim = parse_size(size, signature_.symbols, declare);
      if (is_input && !dim.is_constant() && !dim.as_symbol())
        fail("input {} has the size {}, but an input's is a number or a name", quote(port.name), quote(size));
      if (size.find(ir::kLeadingAxes) != std::string_view::npos &&
          (size != ir::kLeadingAxes || port.type.rank() > 0))
        fail("in the shape of {}, ... must stand first and alone", quote(port.name));
      port.type.shape.push_back(dim);
    }
    return port;
  }

  ir::Dim new_dimension(const std::string& name, bool is_free) {
    if (signature_.symbols.size() == kMaxDimensions)
      fail("a signature may have {} dimensions", kMaxDimensions);
    if (!is_free && !ranges_.contains(name)) {
      const std::vector<std::string> names = names_of(signature_.symbols);
      fail("no input has the dimension {}{}\n  if the function sets it, give it a bound with --dim {}=0..MAX",
           quote(name), did_you_mean(name, names), printable(name));
    }
    const import::SizeRange range =
        ranges_.contains(name) ? ranges_.at(name) : import::SizeRange{0, import::kMaxExtent};
    if (!is_free && range.min == range.max)
      fail("the function sets {}, so that needs a range\n  did you mean --dim {}=0..{}?", quote(name),
           printable(name), range.max);
    // A free one stays a parameter of the C function even if it has only one value.
    const int id = static_cast<int>(signature_.symbols.size());
    return ir::Dim(signature_.symbols.emplace_back(ir::Symbol{id, name, range.min, range.max}));
  }

  const Ranges& ranges_;
  ir::Signature signature_;
};

}  // namespace

Ranges with_own_dims(Ranges base, const std::map<std::string, std::string>& dims, const Place& function) {
  for (const auto& entry : dims) {
    base[entry.first] = function["dims"][entry.first].around(
        [&] { return import::parse_range(entry.second, "the dimension " + quote(entry.first)); });
  }
  return base;
}

ir::Signature declared_signature(std::string_view text, const std::map<std::string, std::string>& dims,
                                 const Ranges& shared, const Place& function) {
  const Ranges ranges = with_own_dims(shared, dims, function);
  ir::Signature signature = function["signature"].around([&] { return SignatureParser(ranges).parse(text); });
  for (const auto& [name, range] : dims)
    function["dims"][name].check_name(name, names_of(signature.symbols), "the signature has", "dimension");
  return signature;
}

ir::Signature signature_of(const manifest::Function& function) {
  ir::Signature signature{.free_symbols = static_cast<int>(function.free_dims.size())};
  for (const auto* group : {&function.free_dims, &function.data_dims}) {
    for (const manifest::Dimension& dim : *group) {
      if (dim.min < 0 || dim.max < dim.min || dim.max > import::kMaxExtent)
        fail("the dimension {} has the range {}..{}", quote(dim.name), dim.min, dim.max);
      signature.symbols.push_back({static_cast<int>(signature.symbols.size()), dim.name, dim.min, dim.max});
    }
  }
  const auto convert = [&](const manifest::Port& listed, bool is_input) {
    ir::Port port{listed.name, {listed.dtype}, listed.labels};
    if (const auto& affine = listed.quantization)
      port.quantization = {static_cast<float>(affine->scale), static_cast<int32_t>(affine->zero_point)};
    if (listed.text == manifest::TextPart::Whole) port.role = ir::Role::Utf8;
    if (listed.picture) port.role = ir::Role::Picture;
    port.fallback = listed.fallback;
    const auto refuse = [&](const std::string& name) -> ir::Dim {
      fail("the shape of {} depends on {}, which its callers do not know", quote(port.name), quote(name));
    };
    for (const manifest::Extent& extent : listed.shape) {
      const auto* text = std::get_if<std::string>(&extent);
      const ir::Dim dim =
          text != nullptr ? parse_size(*text, signature.symbols, refuse) : std::get<int64_t>(extent);
      const std::optional<ir::Symbol> symbol = dim.as_symbol();
      if (is_input && !dim.is_constant() && (!symbol || symbol->id >= signature.free_symbols))
        refuse(to_string(dim));
      port.type.shape.push_back(dim);
    }
    return port;
  };
  for (const manifest::Port& port : function.inputs) signature.inputs.push_back(convert(port, true));
  for (const manifest::Port& port : function.outputs) signature.outputs.push_back(convert(port, false));
  return signature;
}

}  // namespace mlpk::compose
