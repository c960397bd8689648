#include "cli/run/expect.h"

#include "cli/console.h"
#include "cli/run/preprocessing.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/tensor/convert.h"
#include "formats/value/building.h"
#include "runtime/feed/assignment.h"
#include "runtime/feed/fitting.h"
#include "runtime/feed/pictures.h"

namespace mlpk::cli {
namespace {

using manifest::Port;

// Two tensors in the same terms, and what they may differ by.
struct Pair {
  Tensor found;
  Tensor expected;
  Tolerance tolerance;
};

// Kernels add in another order than other engines do, so an error scales with the whole output.
Tolerance usual_tolerance(DType dtype) {
  if (!is_float(dtype)) return {};
  if (!is_storage_only(dtype)) return {.absolute = 1e-7, .share = 1e-4};
  return {.absolute = 1e-7, .share = dtype == DType::F16 ? 1e-2 : 5e-2};
}

Extents without_ones(Extents shape) {
  std::erase(shape, 1);
  return shape;
}

// Whether the file's shape is the output's, as far as such a file can say.
bool has_shape(const feed::Given& given, const Tensor& expected, const Tensor& found) {
  if (expected.size() != found.size()) return false;
  if (given.form == feed::Form::Picture) return expected.shape() == found.shape();
  if (without_ones(expected.shape()) == without_ones(found.shape())) return true;
  const bool has_its_rows =
      expected.rank() == 2 && found.rank() > 0 && expected.shape()[0] == found.shape()[0];
  return given.form != feed::Form::Array && (expected.rank() <= 1 || has_its_rows);
}

Pair pair_of(const feed::Given& given, const Tensor& output, const Port& port, const feed::Reading& reading,
             const spec::Preprocessing& picture) {
  if (given.form == feed::Form::Recording)
    fail("{} is a recording, but --expect takes numbers or a picture", given.origin);
  if ((output.text() != nullptr) != (given.stored.tensor.text() != nullptr))
    fail("{} holds {}, but the output {} is {}", given.origin, describe(given.stored.tensor),
         quote(port.name), describe(output));
  if (output.text()) return {output, given.stored.tensor};
  if (given.form == feed::Form::Picture) {
    const media::Picture found = feed::output_picture(output, port, picture, note);
    const media::Picture expected = media::with_channels({given.stored.tensor}, found.channels());
    if (expected.pixels.dtype() != DType::U8)
      fail("{} has 16 bits a sample, but outputs are compared in 8", given.origin);
    return {found.pixels, expected.pixels, {.absolute = 1}};
  }
  const Tensor expected = given.form == feed::Form::Raw ? raw_elements(given, port, reading)
                                                        : with_dtype(given.stored, port.dtype);
  // Whole numbers that the output could store are taken as stored, since that is what -o writes.
  feed::Reading as_written = reading;
  const bool could_be_stored = (given.form == feed::Form::Text || !is_float(expected.dtype())) &&
                               !convert(expected, port.dtype).misfit;
  if (!reading.integers)
    as_written.integers = could_be_stored ? feed::Integers::Stored : feed::Integers::Real;
  if (port.quantization && !are_stored(given, expected, port, as_written)) {
    // Half a step is the rounding, with room for a real number that was printed to a few digits.
    return {feed::dequantize(output, *port.quantization),
            expected,
            {.absolute = port.quantization->scale * 0.501}};
  }
  // A decimal stands for the nearest number of the output's type.
  const bool is_written = given.form == feed::Form::Text || given.form == feed::Form::Literal;
  const Converted nearest = convert(expected, is_written ? port.dtype : expected.dtype(), true);
  return {output, nearest.misfit ? expected : nearest.tensor, usual_tolerance(port.dtype)};
}

double parse_share(const Value& text, std::string_view flag) {
  const double value = text ? parse_real(*text, flag) : 0;
  if (value < 0) misuse("{} takes a number of at least 0, but has {}", flag, value);
  return value;
}

}  // namespace

Command with_expect_flags(Command command, ExpectArguments& arguments) {
  return with_group(
      std::move(command), "Comparing (a difference gives exit status 3)",
      {
          {"--expect", "[OUTPUT=]FILE", "What the outputs should be; may be repeated", &arguments.files},
          {"--tolerance", "SHARE", "The error allowed, as a share of an output's scale (default: 1e-4)",
           &arguments.share},
          {"--atol", "X", "The error allowed in any element, as in numpy.allclose", &arguments.absolute},
          {"--rtol", "X", "Likewise, as a share of the expected element", &arguments.relative},
      });
}

std::optional<Tolerance> parse_tolerance(const ExpectArguments& arguments) {
  if (!arguments.share && !arguments.absolute && !arguments.relative) return std::nullopt;
  if (arguments.files.empty()) misuse("--tolerance, --atol and --rtol need --expect");
  return Tolerance{parse_share(arguments.absolute, "--atol"), parse_share(arguments.relative, "--rtol"),
                   parse_share(arguments.share, "--tolerance")};
}

Expected read_expected(const manifest::Function& function, const Values& files,
                       const feed::Reading& reading) {
  if (files.empty()) return {};
  feed::Reading whole = reading;
  whole.columns.clear();
  Expected expected = assign(function, feed::Side::Outputs, files, whole);
  Values absent;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i]) absent.push_back(quote(function.outputs[i].name));
  }
  if (absent.size() == expected.size())
    fail("--expect gives none of the outputs\n  {}", printable(manifest::signature_text(function)));
  if (!absent.empty()) note(fmt::format("--expect gives nothing for {}", joined(absent)));
  return expected;
}

Verdict compare(const manifest::Function& function, const std::vector<Tensor>& outputs,
                const Expected& expected, const std::optional<Tolerance>& tolerance,
                const feed::Reading& reading, const spec::Preprocessing& picture) {
  Verdict result{.json = json::array()};
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i]) continue;
    const Port& port = function.outputs[i];
    const Pair pair = pair_of(*expected[i], outputs[i], port, reading, picture);
    const bool is_comparable = has_shape(*expected[i], pair.expected, pair.found);
    const Comparison outcome =
        is_comparable ? compare_elements(pair.found, pair.expected, tolerance.value_or(pair.tolerance))
                      : Comparison{};
    const bool agrees = is_comparable && outcome.elements.empty();
    if (!agrees) result.differing.push_back(quote(port.name));

    json::Node& entry = result.json.items.emplace_back(
        json::object({{"name", json::string(port.name)}, {"agrees", json::boolean(agrees)}}));
    result.text += printable(
        fmt::format("{} {} {}", port.name, agrees ? "agrees with" : "differs from", expected[i]->origin));
    if (!is_comparable) {
      result.text += fmt::format(": expected {}, found {}\n", describe(pair.expected), describe(pair.found));
      continue;
    }
    entry.add("differing", json::integer(std::ssize(outcome.elements)));
    entry.add("max_difference", json::real(outcome.largest));
    if (agrees) {
      result.text += fmt::format(": the largest difference is {:.3g}\n", outcome.largest);
      continue;
    }
    result.text += fmt::format(
        " in {} of {}\n  most at {}: expected {}, found {}, which is {:.3g} away where {:.3g} is allowed\n",
        outcome.elements.size(), counted(pair.found.size(), "element"),
        position_text(pair.found.shape(), outcome.worst), exact_text(pair.expected, outcome.worst),
        exact_text(pair.found, outcome.worst), outcome.worst_difference, outcome.worst_allowed);
  }
  return result;
}

}  // namespace mlpk::cli
