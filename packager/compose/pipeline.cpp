// A graph's free dimensions are made before its first node, but only its calls show which there are and how
// wide each can be. So the graph is built again from the start whenever a stage adds or narrows one.
#include "packager/compose/pipeline.h"

#include <algorithm>
#include <bit>

#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "packager/tasks/building.h"

namespace mlpk::compose {
namespace {

using import::SizeRange;

// Stands in for an open range until a stage bounds it.
constexpr SizeRange kProvisional = {0, 1 << 12};

struct FreeDimension {
  enum class Origin : uint8_t { Open, Stages, User };
  std::string name;
  SizeRange range;
  Origin origin = Origin::Stages;
  int narrowings = 0;  // by formulas
};

// A value, and the port that it came through.
struct Wire {
  ir::Value value;
  ir::Port port;
};

// A result has no default, and need not follow the pipeline's inputs as a stream.
void add_output(ir::Builder& b, const std::string& name, Wire wire) {
  wire.port.name = name;
  wire.port.fallback.reset();
  wire.port.stream.reset();
  tasks::add_output(b, wire.value, wire.port);
}

// Whether the strings among these come with their bytes: all from one stage, or all from the pipeline's
// inputs.
bool is_text_whole(const std::vector<Wire>& wires) {
  const auto bytes =
      std::ranges::find(wires, ir::Role::TextBytes, [](const Wire& wire) { return wire.port.role; });
  return std::ranges::all_of(wires, [&](const Wire& wire) {
    if (wire.port.role != ir::Role::Text && wire.port.role != ir::Role::TextBytes) return true;
    return bytes != wires.end() && (wire.value.node == bytes->value.node ||
                                    (wire.value.is<ir::Parameter>() && bytes->value.is<ir::Parameter>()));
  });
}

// The range of `symbol`, without the values at either end for which `size` is sure to miss `taken`.
SizeRange fitting_range(const ir::Dim& size, const ir::Symbol& symbol, SizeRange taken) {
  const auto misses = [&](int64_t min, int64_t max) {
    const ir::Dim part = size.substitute([&](const ir::Symbol& one) {
      return ir::Dim(one == symbol ? ir::Symbol{one.id, one.name, min, max} : one);
    });
    return part.upper() < taken.min || part.lower() > taken.max;
  };
  SizeRange range = {symbol.min, symbol.max};
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(range.max - range.min)); step > 0;
       step /= 2) {
    if (range.max - range.min >= step && misses(range.min, range.min + step - 1)) range.min += step;
    if (range.max - range.min >= step && misses(range.max - step + 1, range.max)) range.max -= step;
  }
  return range;
}

class Attempt {
 public:
  Attempt(const Wiring& wiring, const Ranges& ranges, std::vector<FreeDimension>& free, ir::Graph& graph)
      : wiring_(wiring), ranges_(ranges), free_(free), b_(graph) {
    for (const FreeDimension& dim : free)
      dims_[dim.name] = b_.free_symbol(dim.name, dim.range.min, dim.range.max);
  }

  // False if it has changed the free dimensions instead.
  bool build() {
    for (const Stage& stage : wiring_.stages) {
      if (!add(stage)) return false;
    }
    for (const auto& [name, source] : wiring_.outputs) add_output(b_, name, wires_.at(source.name));
    if (!is_text_whole(
            mapped<Wire>(wiring_.outputs, [&](const auto& one) { return wires_.at(one.second.name); })))
      wiring_.stages.back().place.fail(
          "a pipeline's string outputs must come from one stage, with its bytes");
    ir::Signature& signature = b_.graph().signature;
    for (const auto& [input, output] : states_) {
      signature.states.push_back({input, static_cast<int>(signature.outputs.size())});
      add_output(b_, output.port.name, output);
    }
    return true;
  }

 private:
  // By id, the callee's free dimensions that the arguments so far have set.
  using Settled = std::map<int, ir::Dim>;

  bool add(const Stage& stage) {
    const ir::Signature& callee = stage.callee->signature();
    b_.set_origin(stage.name);
    ir::Values arguments(callee.inputs.size());
    Settled settled;
    // What is new here takes its sizes from what has been wired, so it comes second.
    for (const bool is_new : {false, true}) {
      for (size_t i = 0; i < arguments.size(); ++i) {
        const Source& source = stage.sources[i];
        const bool exists = source.kind == Source::Kind::File || wires_.contains(source.name);
        if (arguments[i] || (!exists && !is_new)) continue;
        arguments[i] = exists ? existing(stage, i) : created(stage, i, settled);
        if (arguments[i] && source.slide > 0) arguments[i] = slid(stage, i, arguments[i]);
        if (!arguments[i] || !fit(stage, i, arguments[i].type(), settled)) return false;
      }
    }

    std::vector<Wire> given;
    for (size_t i = 0; i < arguments.size(); ++i) given.push_back({arguments[i], callee.inputs[i]});
    if (!is_text_whole(given))
      stage.place.fail("the strings for {} must come from where its bytes do", quote(stage.name));

    // Two stages that call one function must not draw the same numbers, so each counts from a place of its
    // own.
    const auto shift = [&](const std::vector<ir::Port>& ports, ir::Values& values, int64_t sign) {
      constexpr int64_t kStageDistance = int64_t{1} << 44;
      for (size_t i = 0; i < ports.size(); ++i) {
        if (ports[i].role == ir::Role::Generator)
          values[i] = b_.add(values[i], b_.size(sign * kStageDistance * (&stage - wiring_.stages.data())));
      }
    };
    shift(callee.inputs, arguments, 1);
    ir::Values results = stage.place.around([&] { return b_.call(stage.callee, arguments); });
    shift(callee.outputs, results, -1);
    for (size_t i = 0; i < results.size(); ++i) {
      ir::Port port = callee.outputs[i];
      port.name = stage.name + "." + port.name;
      wires_[port.name] = {results[i], port};
    }
    const ir::Values& parameters = b_.graph().body.parameters;
    for (const ir::State& state : callee.states) {
      const ir::Value kept = wires_.at(state_key(stage, state.input)).value;
      states_.emplace_back(std::ranges::find(parameters, kept) - parameters.begin(),
                           wires_.at(stage.name + "." + callee.outputs[state.output].name));
    }
    return true;
  }

  // The input's newest elements, after those that the instance has kept. State starts as zeros, so what is
  // kept is XORed with the zero point.
  ir::Value slid(const Stage& stage, size_t input, ir::Value fresh) {
    const ir::Port& port = stage.callee->signature().inputs[input];
    const int64_t count = stage.sources[input].slide;
    if (fresh.dtype() != port.type.dtype || fresh.type().size() != count) {
      stage.place["slide"][port.name].fail(
          "{} slides by {} elements of {}, but {} is {}", describe_input(stage, input), count,
          name(port.type.dtype), quote(stage.sources[input].name), printable(to_string(fresh.type())));
    }
    const auto flipped = [&](ir::Value x) {
      return port.quantization && !is_float(x.dtype())
                 ? b_.apply(ir::Fn::Xor, {x, static_cast<double>(port.quantization->zero)})
                 : x;
    };
    const std::string kept = fmt::format("{}.{} (kept)", stage.name, port.name);
    const int position = static_cast<int>(b_.graph().body.parameters.size());
    const ir::Value all = b_.concat(
        {flipped(b_.input(kept, {port.type.dtype, {port.type.size() - count}})), b_.flatten(fresh)}, 0);
    states_.emplace_back(position, Wire{flipped(b_.slice(all, 0, count, port.type.size() - count)),
                                        {.name = kept + " (next)"}});
    return b_.reshape(all, port.type.shape);
  }

  static std::string state_key(const Stage& stage, size_t input) {
    return fmt::format("state {} {}", input, stage.name);
  }

  ir::Value existing(const Stage& stage, size_t input) {
    const Source& source = stage.sources[input];
    if (source.kind == Source::Kind::File) return b_.constant(source.constant);
    const Wire& wire = wires_.at(source.name);
    const std::optional<ir::Affine>& given = wire.port.quantization;
    const std::optional<ir::Affine>& taken = stage.callee->signature().inputs[input].quantization;
    if (given && taken && *given != *taken) {
      place_of(stage, input)
          .fail(
              "{} has scale {} and zero point {}, but {} has scale {} and zero point {}\n  put a stage "
              "between them that requantises",
              describe_input(stage, input), taken->scale, taken->zero, quote(source.name), given->scale,
              given->zero);
    }
    return wire.value;
  }

  // An input of the pipeline, a state, or a number. Absent if it needs a new free dimension.
  ir::Value created(const Stage& stage, size_t input, const Settled& settled) {
    const Source& source = stage.sources[input];
    ir::Port port = stage.callee->signature().inputs[input];
    const bool is_number = source.kind == Source::Kind::Number;
    port.stream.reset();  // the pipeline's outputs need not follow it
    if (source.slide > 0) {
      port.type.shape = {source.slide};
      port.row_axis.reset();
    }
    for (ir::Dim& dim : port.type.shape) {
      const std::optional<ir::Symbol> symbol = dim.as_symbol();
      if (!symbol) continue;
      const auto known = settled.find(symbol->id);
      if (known != settled.end() &&
          (is_number || known->second.is_constant() || find_free(known->second) != nullptr)) {
        dim = known->second;
      } else if (is_number) {
        dim = std::clamp<int64_t>(1, symbol->min, symbol->max);
      } else if (const std::optional<ir::Dim> own =
                     free_dimension(stage, input, *symbol, known != settled.end())) {
        dim = *own;
      } else {
        return {};
      }
    }
    if (is_number) {
      const Tensor number =
          place_of(stage, input).around([&] { return import::converted(source.constant, port.type.dtype); });
      return b_.broadcast(b_.constant(number), port.type.shape);
    }
    const bool is_state = source.kind == Source::Kind::State;
    port.name = is_state ? stage.name + "." + port.name : source.name.substr(kInputPrefix.size());
    const ir::Value value = place_of(stage, input).around([&] { return tasks::add_input(b_, port); });
    wires_[is_state ? state_key(stage, input) : source.name] = {value, port};
    return value;
  }

  std::optional<ir::Dim> free_dimension(const Stage& stage, size_t input, const ir::Symbol& symbol,
                                        bool is_settled) {
    const bool is_state = stage.sources[input].kind == Source::Kind::State;
    if (is_state && is_settled) {
      stage.place.fail("the state of {} has the dimension {}, which here would depend on an earlier stage",
                       quote(stage.name), quote(symbol.name));
    }
    if (symbol.name == ir::kLeadingAxes) {
      stage.place.fail(
          "{} takes any shape, so an input of the pipeline cannot get its shape from it\n  name its axes in "
          "its signature",
          describe_input(stage, input));
    }
    const bool is_stages_own = is_state && !is_set_by_caller(stage.callee->signature(), ir::Dim(symbol));
    const std::string name = is_stages_own ? stage.name + "." + symbol.name : symbol.name;
    if (dims_.contains(name)) return dims_.at(name);
    if (free_.size() == kMaxDimensions) stage.place.fail("a pipeline may have {} dimensions", kMaxDimensions);
    if (ranges_.contains(name)) {
      free_.push_back({name, ranges_.at(name), FreeDimension::Origin::User});
    } else if (is_open(symbol)) {
      free_.push_back({name, kProvisional, FreeDimension::Origin::Open});
    } else {
      free_.push_back({name, {symbol.min, symbol.max}});
    }
    return std::nullopt;
  }

  FreeDimension* find_free(const ir::Dim& dim) {
    const std::optional<ir::Symbol> symbol = dim.as_symbol();
    if (!symbol || symbol->id >= b_.graph().signature.free_symbols) return nullptr;
    return &*std::ranges::find(free_, symbol->name, &FreeDimension::name);
  }

  // Refuses a type that can never fit. False if it has narrowed a free dimension.
  bool fit(const Stage& stage, size_t input, const ir::Type& given, Settled& settled) {
    const ir::Type& wanted = stage.callee->signature().inputs[input].type;
    const std::optional<ir::Symbol> first = wanted.rank() > 0 ? wanted.shape[0].as_symbol() : std::nullopt;
    const int loose = first && first->name == ir::kLeadingAxes ? 1 : 0;
    const bool rank_fits = loose == 1 ? given.rank() >= wanted.rank() - 1 : given.rank() == wanted.rank();
    if (given.dtype != wanted.dtype || !rank_fits) refuse_type(stage, input, given);

    for (int axis = loose; axis < wanted.rank(); ++axis) {
      const ir::Dim& size = given.shape[axis + given.rank() - wanted.rank()];
      const std::optional<ir::Symbol> symbol = wanted.shape[axis].as_symbol();
      const ir::Dim limit =
          symbol && settled.contains(symbol->id) ? settled.at(symbol->id) : wanted.shape[axis];
      if (symbol) settled.emplace(symbol->id, size);
      if (limit == size && (!symbol || limit != wanted.shape[axis])) continue;
      if (limit.upper() == import::kMaxExtent) continue;

      FreeDimension* free = find_free(size);
      const SizeRange taken = {limit.lower(), limit.upper()};
      if (free != nullptr && free->origin == FreeDimension::Origin::Open) {
        if (taken == kProvisional) continue;
        *free = {free->name, taken};
        return false;
      }
      const SizeRange both = {std::max(taken.min, size.lower()), std::min(taken.max, size.upper())};
      if (both.min > both.max) refuse_type(stage, input, given);
      if (free == nullptr && narrow_within(size, taken)) return false;
      if (free == nullptr || both == free->range) continue;
      if (free->origin == FreeDimension::Origin::User) {
        place_of(stage, input)
            .fail("{} takes {} on axis {}, but {} is {}\n  did you mean `dims: {{{}: {}}}`?",
                  describe_input(stage, input), to_string(taken), axis, quote(free->name),
                  to_string(free->range), printable(free->name), to_string(both));
      }
      free->range = both;
      return false;
    }
    return true;
  }

  // For a formula, such as 2*n. Whether it has narrowed one of its free dimensions.
  bool narrow_within(const ir::Dim& size, SizeRange taken) {
    // Two formulas can take turns, one step at a time. What is left is checked at the call.
    constexpr int kMostNarrowings = 16;
    for (const ir::Symbol& symbol : size.symbols()) {
      FreeDimension* free = find_free(ir::Dim(symbol));
      if (free == nullptr || free->origin != FreeDimension::Origin::Stages ||
          free->narrowings == kMostNarrowings)
        continue;
      const SizeRange range = fitting_range(size, symbol, taken);
      if (std::exchange(free->range, range) == range) continue;
      ++free->narrowings;
      return true;
    }
    return false;
  }

  [[noreturn]] void refuse_type(const Stage& stage, size_t input, const ir::Type& given) const {
    const ir::Type& wanted = stage.callee->signature().inputs[input].type;
    const auto same_size = [](const ir::Dim& a, const ir::Dim& b) {
      return a.lower() <= b.upper() && b.lower() <= a.upper();
    };
    std::string way_out = "put a stage between them that converts, or change one of their shapes";
    for (const auto& [name, wire] : wires_) {
      if (name.starts_with("state ") || wire.value.dtype() != wanted.dtype ||
          !std::ranges::equal(wire.value.shape(), wanted.shape, same_size) ||
          name == stage.sources[input].name)
        continue;
      way_out =
          fmt::format("did you mean {}, which is {}?", quote(name), printable(to_string(wire.value.type())));
    }
    std::string ranges;
    for (const ir::Dim& dim : wanted.shape) {
      const std::optional<ir::Symbol> symbol = dim.as_symbol();
      if (symbol && !is_open(*symbol))
        ranges += fmt::format(" with {} in {}..{}", printable(symbol->name), symbol->min, symbol->max);
    }
    place_of(stage, input)
        .fail("{} is {}{}, but {} is {}\n  {}", describe_input(stage, input), printable(to_string(wanted)),
              ranges, quote(stage.sources[input].name), printable(to_string(given)), way_out);
  }

  static std::string describe_input(const Stage& stage, size_t input) {
    return fmt::format("input {} of {}", quote(stage.callee->signature().inputs[input].name),
                       quote(stage.name));
  }

  static Place place_of(const Stage& stage, size_t input) {
    const std::string& name = stage.callee->signature().inputs[input].name;
    for (const std::string_view key : {"inputs", "constants"}) {
      if (stage.place.has(key) && stage.place[key].has(name)) return stage.place[key][name];
    }
    return stage.place;
  }

  const Wiring& wiring_;
  const Ranges& ranges_;
  std::vector<FreeDimension>& free_;
  ir::Builder b_;
  std::map<std::string, ir::Dim> dims_;
  std::map<std::string, Wire> wires_;
  std::vector<std::pair<int, Wire>> states_;  // the position of each one's input, and its output
};

}  // namespace

ir::Graph pipeline_graph(const Wiring& wiring, const Ranges& ranges, const Place& place) {
  std::vector<FreeDimension> free;
  ir::Graph graph;
  while (!Attempt(wiring, ranges, free, graph).build()) graph = {};

  for (const FreeDimension& dim : free) {
    if (dim.origin != FreeDimension::Origin::Open) continue;
    place.fail("the dimension {} has no bound\n  give it one with `dims: {{{}: 1..MAX}}`", quote(dim.name),
               printable(dim.name));
  }
  for (const std::string& name : place.keys_of("dims"))
    place["dims"][name].check_name(name, names_of(free), "the pipeline's inputs have", "dimension");
  return graph;
}

}  // namespace mlpk::compose
