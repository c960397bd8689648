#include "cli/run/outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/console.h"
#include "formats/base/suggest.h"
#include "formats/tensor/number.h"
#include "formats/tensor/text.h"
#include "formats/value/building.h"

namespace mlpk::cli {
namespace {

constexpr int64_t kValuesShown = 10;
constexpr int64_t kRowsShown = 16;
constexpr int64_t kValuesInJson = 1024;

struct Statistics {
  double min = NAN;  // these three leave out NaNs
  double max = NAN;
  double mean = NAN;
  int64_t nan_count = 0;
};

Statistics statistics_of(const Outputs& outputs, size_t position) {
  Statistics result;
  double sum = 0;
  int64_t count = 0;
  outputs.each_part([&](const feed::Tensors& part) {
    for (int64_t i = 0; i < part[position].size() && !part[position].text(); ++i) {
      const double value = part[position].as_double(i);
      ++(std::isnan(value) ? result.nan_count : count);
      if (std::isnan(value)) continue;
      result.min = std::fmin(result.min, value);
      result.max = std::fmax(result.max, value);
      sum += value;
    }
  });
  if (count > 0) result.mean = sum / static_cast<double>(count);
  return result;
}

// As people read it: "0.25", "-3", "true".
std::string element_text(const Tensor& tensor, int64_t index) {
  if (is_float(tensor.dtype())) return fmt::format("{:.6g}", tensor.as_double(index));
  if (tensor.dtype() == DType::Bool) return tensor.as_int(index) != 0 ? "true" : "false";
  return exact_text(tensor, index);
}

// The last axis that is longer than 1, since convolutional classifiers give [1,1000,1,1].
int64_t class_count(const Tensor& tensor) {
  const auto axis =
      std::find_if(tensor.shape().rbegin(), tensor.shape().rend(), [](int64_t n) { return n != 1; });
  return axis == tensor.shape().rend() || (tensor.rank() == 2 && tensor.shape()[1] == 1) ? 1 : *axis;
}

struct Ranked {
  int64_t column = 0;
  int64_t element = 0;
  std::optional<std::string> label;
};

// Scores are floats or quantised; wider integers are indices or counts.
bool holds_scores(const Tensor& tensor) { return is_float(tensor.dtype()) || byte_size(tensor.dtype()) <= 2; }

// The best columns of each row.
std::vector<std::vector<Ranked>> rank(const manifest::Port& port, const Tensor& tensor,
                                      const Ranking& ranking, int64_t most_rows = INT64_MAX) {
  if (ranking.count == 0 || tensor.size() == 0 || !holds_scores(tensor)) return {};
  const int64_t width = class_count(tensor);
  const std::vector<std::string>& labels = std::ssize(ranking.labels) == width ? ranking.labels : port.labels;
  const int64_t count = std::min(ranking.count, width);

  std::vector<std::vector<Ranked>> rows;
  std::vector<int64_t> columns(width);
  for (int64_t start = 0; start < tensor.size() && std::ssize(rows) < most_rows; start += width) {
    const auto key = [&](int64_t column) {
      const double score = tensor.as_double(start + column);
      return std::pair(std::isnan(score) ? INFINITY : -score, column);
    };
    std::iota(columns.begin(), columns.end(), 0);
    std::ranges::partial_sort(columns, columns.begin() + count, {}, key);
    std::vector<Ranked>& row = rows.emplace_back();
    for (const int64_t column : std::span(columns).first(count)) {
      row.push_back({column, start + column});
      if (std::ssize(labels) == width) row.back().label = labels[column];
    }
  }
  return rows;
}

// "127 (0.996)" where it is quantised.
std::string score_text(const manifest::Port& port, const Tensor& tensor, int64_t index) {
  if (!port.quantization) return element_text(tensor, index);
  const int64_t steps = tensor.as_int(index) - port.quantization->zero_point;
  return fmt::format("{} ({:.4g})", element_text(tensor, index),
                     static_cast<double>(steps) * port.quantization->scale);
}

std::string ranking_text(const manifest::Port& port, const Tensor& tensor,
                         const std::vector<std::vector<Ranked>>& rows) {
  Rows lines;
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    for (const Ranked& entry : rows[i]) {
      lines.push_back(
          {std::to_string(entry.column), score_text(port, tensor, entry.element), entry.label.value_or("")});
      if (rows.size() > 1)
        lines.back().insert(lines.back().begin(), &entry == rows[i].data() ? fmt::format("row {}", i) : "");
    }
  }
  std::string text = table(lines, rows.size() > 1 ? "<><<" : "><<");
  if (const int64_t more = tensor.size() / class_count(tensor) - std::ssize(rows); more > 0)
    text += fmt::format("  ... and {} more rows\n", more);
  return text;
}

std::string values_text(const manifest::Port& port, const Tensor& tensor) {
  std::vector<std::string> values;
  for (int64_t i = 0; i < std::min(tensor.size(), kValuesShown); ++i) {
    const std::string* label = label_of_element(port, tensor, i);
    values.push_back(label != nullptr ? quote(*label) : element_text(tensor, i));
  }
  if (tensor.size() > kValuesShown) values.emplace_back("...");
  return fmt::format("  [{}]\n", joined(values));
}

json::Node element_json(const Tensor& tensor, int64_t index) {
  if (tensor.text()) return json::string(std::string(string_at(tensor, index)));
  const bool fits_integer =
      is_signed(tensor.dtype()) || (!is_float(tensor.dtype()) && tensor.as_int(index) >= 0);
  return fits_integer ? json::integer(tensor.as_int(index)) : json::real(tensor.as_double(index));
}

json::Node ranking_json(const Tensor& tensor, const std::vector<std::vector<Ranked>>& rows) {
  json::Node result = json::array();
  for (const std::vector<Ranked>& row : rows) {
    json::Node& entries = result.items.emplace_back(json::array());
    for (const Ranked& entry : row) {
      entries.items.push_back(json::object(
          {{"index", json::integer(entry.column)}, {"value", element_json(tensor, entry.element)}}));
      if (entry.label) entries.items.back().add("label", json::string(*entry.label));
    }
  }
  return result;
}

}  // namespace

feed::Tensors Outputs::chosen(const feed::Tensors& tensors) const {
  return mapped<Tensor>(positions, [&](size_t position) { return tensors[position]; });
}

const std::string* label_of_element(const manifest::Port& port, const Tensor& tensor, int64_t index) {
  const int64_t value = is_integer(tensor.dtype()) ? tensor.as_int(index) : -1;
  return value >= 0 && value < std::ssize(port.labels) ? &port.labels[value] : nullptr;
}

Extents class_counts(const std::vector<Tensor>& outputs) {
  Extents counts;
  for (const Tensor& output : outputs) {
    if (holds_scores(output) && std::ranges::count(counts, class_count(output)) == 0)
      counts.push_back(class_count(output));
  }
  return counts;
}

std::string outputs_text(const manifest::Function& function, const Outputs& chosen, const Ranking& ranking) {
  const feed::Tensors outputs = chosen.whole();
  std::string text;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const manifest::Port& port = function.outputs[i];
    const Tensor& tensor = outputs[i];
    text += fmt::format("{}: {}", printable(port.name), describe(tensor));
    if (tensor.size() > 1 && !tensor.text()) {
      const Statistics found = statistics_of(chosen, i);
      text += fmt::format("  min {:.6g}  max {:.6g}  mean {:.6g}", found.min, found.max, found.mean);
      if (found.nan_count > 0) text += fmt::format("  {} NaN", found.nan_count);
    }
    const auto rows = rank(port, tensor, ranking, kRowsShown);
    text += "\n" + (rows.empty() ? values_text(port, tensor) : ranking_text(port, tensor, rows));
  }
  return text;
}

value::Node outputs_json(const manifest::Function& function, const Outputs& chosen, const Ranking& ranking) {
  const feed::Tensors outputs = chosen.whole();
  json::Node result = json::array();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& tensor = outputs[i];
    const Statistics found = statistics_of(chosen, i);
    json::Node entry = json::object(
        {{"name", json::string(function.outputs[i].name)},
         {"dtype", json::string(std::string(tensor.text() ? "string" : info(tensor.dtype()).long_name))},
         {"shape", json::array(mapped<json::Node>(tensor.shape(), json::integer))},
         {"min", json::real(found.min)},
         {"max", json::real(found.max)},
         {"mean", json::real(found.mean)},
         {"nan_count", json::integer(found.nan_count)}});
    if (tensor.size() <= kValuesInJson) {
      json::Node values = json::array();
      for (int64_t k = 0; k < tensor.size(); ++k) values.items.push_back(element_json(tensor, k));
      entry.add("values", std::move(values));
    }
    if (const auto rows = rank(function.outputs[i], tensor, ranking); !rows.empty()) {
      entry.add("top", ranking_json(tensor, rows));
    }
    result.items.push_back(std::move(entry));
  }
  return result;
}

}  // namespace mlpk::cli
