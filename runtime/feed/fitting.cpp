#include "runtime/feed/fitting.h"

#include <algorithm>
#include <cmath>

#include "formats/base/error.h"
#include "formats/base/file_kind.h"
#include "formats/base/suggest.h"
#include "formats/package/preprocessing.h"
#include "formats/package/strings.h"
#include "formats/tensor/convert.h"
#include "formats/tensor/text.h"
#include "runtime/feed/shapes.h"

namespace mlpk::feed {
namespace {

using manifest::Port;

Tensor converted(const Tensor& tensor, const Port& port, const std::string& origin, bool written) {
  const Converted result = convert(tensor, port.dtype, written);
  if (result.misfit) {
    fail(
        "{} has {} at {}, but the input {}, which cannot hold that\n  correct it, or convert the numbers as "
        "you mean it",
        origin, exact_text(tensor, *result.misfit), position_text(tensor.shape(), *result.misfit),
        typed_name(port));
  }
  return result.tensor;
}

std::optional<Extents> shape_of_array(const Extents& shape, const Port& port) {
  if (fits(shape, port)) return shape;
  Extents batch = shape;
  batch.insert(batch.begin(), 1);
  return fits(batch, port) && fixed_size(port, 0).value_or(1) == 1 ? std::optional(batch) : std::nullopt;
}

std::optional<Extents> shape_for(const Given& given, const Tensor& tensor, const Port& port) {
  const Extents& shape = tensor.shape();
  if (given.form == Form::Array || shape.size() > 2) return shape_of_array(shape, port);
  if (given.form == Form::Raw) return shape_of_list(tensor.size(), port, true);
  if (shape.size() < 2)
    return shape_of_list(tensor.size(), port, given.form == Form::Text && row_size(port) == 1);
  // JSON's brackets say that a column is rows. And "1,5" in a table may be one number, so it is not two rows.
  if (!given.is_table && fits(shape, port)) return shape;
  const bool may_be_decimal = shape[1] == 2 && port.shape.size() == 1 && fixed_size(port, 0) == 1;
  return may_be_decimal ? std::nullopt : shape_of_table(shape[0], shape[1], port);
}

std::string way_out_of_shape(const Given& given, const Tensor& tensor, const Port& port) {
  const std::optional<int64_t> size = row_size(port);
  if (given.is_table) {
    const int64_t columns = tensor.shape()[1];
    std::string text =
        fmt::format("it has {} of {}", counted(tensor.shape()[0], "row"), counted(columns, "column"));
    if (!size || port.shape.empty()) return text + "; put each row of the input on one line";
    const int64_t wanted = has_rows(port) ? *size : port.max_shape[0];
    text += fmt::format(", and a row takes {}", wanted);
    if (wanted == tensor.size()) return text + "; if all of it is one row, put it on one line";
    if (columns == 2 * wanted)
      return text + "; if its commas are decimal marks, start it with the line sep=;";
    return columns > wanted ? text + fmt::format("; choose them with --columns, as in --columns 1-{}", wanted)
                            : text;
  }
  Extents wanted = port.max_shape;
  Extents found = tensor.shape();
  std::erase(wanted, 1);
  std::erase(found, 1);
  if (wanted != found && std::ranges::is_permutation(wanted, found))
    return "its axes may be in another order: transpose the array before saving it";
  if (size && *size > 0 && tensor.size() % *size == 0 && tensor.size() > 0 && has_rows(port))
    return "if its elements are in the right order, reshape the array before saving it";
  return "mlpack build --shape or --dim gives a package other sizes, where the model allows them";
}

[[noreturn]] void refuse_raw_size(const Given& given, const Port& port, DType dtype) {
  const Tensor& bytes = given.stored.tensor;
  refuse_other_kind({bytes.data<char>(), bytes.bytes().size()}, given.origin, Wanted::Input);
  const std::optional<int64_t> size =
      has_rows(port) || port.shape.empty() ? row_size(port) : port.max_shape[0];
  fail("{} has {} raw bytes, but the input {}{}\n  for bytes of another type than {}, give --raw-type",
       given.origin, bytes.size(), typed_name(port),
       size ? fmt::format(", and a row takes {}", *size * byte_size(dtype)) : "", name(dtype));
}

// Two rows of float32 are as long as one of float64, and raw bytes cannot say which they are.
void check_raw_rows(const Given& given, const Extents& shape, const Port& port) {
  if (shape.empty() || !row_size(port) || port.shape.size() == 1) return;
  const int64_t batch = fixed_size(port, 0).value_or(1);
  const int64_t widening = shape[0] % batch == 0 ? shape[0] / batch : 0;
  const bool is_one_wider =
      widening > 1 && (widening & (widening - 1)) == 0 && widening * byte_size(port.dtype) <= 8;
  if (is_one_wider || (port.quantization && widening > 1 && widening % 4 == 0)) {
    fail(
        "{} may be {} of {}, or fewer of a wider type; the input {}\n  say which with --raw-type, as in "
        "--raw-type {}",
        given.origin, counted(shape[0], "row"), name(port.dtype), typed_name(port), name(port.dtype));
  }
}

Tensor typed(const Given& given, const Tensor& tensor, const Port& port, const Reading& reading) {
  if (tensor.dtype() == port.dtype) return tensor;
  if (given.stored.untyped && given.form == Form::Array)
    fail("{} holds bare records of {} bytes, but the input {}", given.origin, byte_size(tensor.dtype()),
         typed_name(port));
  if (tensor.dtype() == DType::U8 && port.preprocessing && concerns_images(*port.preprocessing)) {
    fail(
        "{} holds bytes, which may be pixels that still need {}\n  save it as a PNG file, or as the {} "
        "values that {} takes",
        given.origin, preprocessing_text(*port.preprocessing), info(port.dtype).long_name, quote(port.name));
  }
  const bool written = given.form == Form::Text || given.form == Form::Literal;
  const bool quantises = port.quantization && !are_stored(given, tensor, port, reading);
  Tensor result = quantises ? from_reals(tensor, port, given.origin, reading.note)
                            : converted(tensor, port, given.origin, written);
  if (quantises) {
    reading.note(
        fmt::format("{} is quantised to {} for {}", given.origin, name(port.dtype), quote(port.name)));
  } else if (!written) {
    reading.note(fmt::format("{} is converted from {} to {} for {}", given.origin,
                             info(tensor.dtype()).long_name, info(port.dtype).long_name, quote(port.name)));
  }
  return result;
}

}  // namespace

Tensor dequantize(const Tensor& stored, const manifest::Quantization& quantization) {
  Tensor reals = Tensor::zeros(DType::F64, stored.shape());
  for (int64_t i = 0; i < stored.size(); ++i)
    reals.set_double(
        i, (stored.as_double(i) - static_cast<double>(quantization.zero_point)) * quantization.scale);
  return reals;
}

Tensor from_reals(const Tensor& reals, const Port& port, const std::string& origin, const Notes& note) {
  if (!port.quantization) return converted(reals, port, origin, true);
  const manifest::Quantization& quantization = *port.quantization;
  Tensor result = Tensor::zeros(port.dtype, reals.shape());
  int64_t clipped = 0;  // by more than a step
  for (int64_t i = 0; i < reals.size(); ++i) {
    if (std::isnan(reals.as_double(i))) {
      fail(
          "{} has nan at {}, but the input {} is quantised, and cannot hold that\n  fill in the missing "
          "values",
          origin, position_text(reals.shape(), i), quote(port.name));
    }
    // As TFLite's own QUANTIZE does: in float32, with ties away from zero. 0/0 becomes the zero point.
    const float steps = static_cast<float>(reals.as_double(i)) / static_cast<float>(quantization.scale);
    const double stored =
        (std::isnan(steps) ? 0 : std::round(steps)) + static_cast<double>(quantization.zero_point);
    result.set_double(i, stored);
    if (std::isnan(steps) || std::abs(result.as_double(i) - stored) > 1) ++clipped;
  }
  if (clipped > 0) {
    const Tensor ends = dequantize(
        Tensor::from_ints(port.dtype, {2},
                          Extents{min_value(port.dtype), static_cast<int64_t>(max_value(port.dtype))}),
        quantization);
    note(fmt::format("{} has {} outside {:.4g}..{:.4g}, to which {} is clipped", origin,
                     counted(clipped, "value"), ends.as_double(0), ends.as_double(1), quote(port.name)));
  }
  return result;
}

Tensor raw_elements(const Given& given, const Port& port, const Reading& reading) {
  const Tensor& bytes = given.stored.tensor;
  const DType dtype = reading.raw_type.value_or(port.dtype);
  if (bytes.size() % byte_size(dtype) != 0) refuse_raw_size(given, port, dtype);
  const bool is_narrow = dtype == DType::Bool || (is_integer(dtype) && is_storage_only(dtype));
  const DType wide = is_signed(dtype) ? DType::I8 : DType::U8;
  const Tensor elements(is_narrow ? wide : dtype, {bytes.size() / byte_size(dtype)},
                        bytes_of(bytes).shared());
  Port narrow = port;
  narrow.dtype = dtype;
  return converted(elements, narrow, given.origin, false);
}

bool are_stored(const Given& given, const Tensor& numbers, const Port& port, const Reading& reading) {
  if (!port.quantization || numbers.dtype() == port.dtype) return true;
  if (reading.integers == Integers::Stored) return true;
  // Text has no types: a table of reals may hold 3, and one of stored integers 3.0.
  const bool is_real = is_float(numbers.dtype()) && given.form != Form::Text;
  const bool is_identity = port.quantization->scale == 1 && port.quantization->zero_point == 0;
  if (is_real || reading.integers || is_identity) return false;
  if (given.form != Form::Array && convert(numbers, port.dtype).misfit) return false;
  fail(
      "{} has whole numbers, and {} is quantised: it stores (real / {:.6g}) {:+} as {}\n"
      "  say what they are with --integers real or --integers stored",
      given.origin, quote(port.name), port.quantization->scale, port.quantization->zero_point,
      name(port.dtype));
}

Tensor fitted(const Given& given, const manifest::Function& function, const Port& port,
              const Reading& reading) {
  if (const Tensor& bytes = given.stored.tensor;
      is_one_text(port) && bytes.dtype() == DType::U8 && bytes.rank() == 1)
    return text_tensor({1}, std::vector{std::string(bytes_of(bytes).text())});
  if (holds_strings(port) != (given.stored.tensor.text() != nullptr)) {
    fail("{} holds {}, but the input {}{}", given.origin, holds_strings(port) ? "numbers" : "strings",
         typed_name(port),
         holds_strings(port) ? R"(
  give a .csv, .txt or .json file, or a list such as ["a","b"])"
                             : "");
  }
  const bool is_raw = given.form == Form::Raw;
  const Tensor tensor = is_raw ? raw_elements(given, port, reading) : with_dtype(given.stored, port.dtype);
  const bool is_stack = reading.takes_stacks && given.form == Form::Array && tensor.rank() > 1 &&
                        fits({tensor.shape().begin() + 1, tensor.shape().end()}, port);
  const std::optional<Extents> shape = is_stack ? tensor.shape() : shape_for(given, tensor, port);
  if (!shape && is_raw) refuse_raw_size(given, port, tensor.dtype());
  if (!shape) {
    const std::string type = describe(tensor);
    fail("input {} of {} must be {}, but is {} in {}\n  {}", quote(port.name), printable(function.name),
         printable(manifest::type_text(port)), given.form == Form::Array ? type : type.substr(type.find('[')),
         given.origin, way_out_of_shape(given, tensor, port));
  }
  if (is_raw && !reading.raw_type) check_raw_rows(given, *shape, port);

  const Tensor result = typed(given, tensor, port, reading).reshaped(*shape);
  if (*shape != tensor.shape() && (given.form == Form::Array || tensor.rank() > 2)) {
    reading.note(fmt::format("{} gets a batch axis of 1, which makes it {}", given.origin, describe(result)));
  } else if (*shape != tensor.shape() && tensor.size() > 1 && given.form != Form::Literal) {
    reading.note(fmt::format("{} is taken as {}", given.origin, describe(result)));
  }
  return result;
}

}  // namespace mlpk::feed
