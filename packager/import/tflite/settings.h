// The options of a custom operator, which are a FlexBuffers map.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/tflite/model.h"

namespace mlpk::import::lite {

class Settings {
 public:
  explicit Settings(const tflite::Operator& node) : values_(tflite::read_option_map(node.custom_options)) {}

  double number(const std::string& key, std::optional<double> fallback = {}) const {
    if (values_.contains(key)) return values_.at(key);
    if (!fallback) fail("it lacks the option {}", quote(key));
    return *fallback;
  }

  int64_t within(const std::string& key, int64_t least, int64_t most,
                 std::optional<double> fallback = {}) const {
    const double value = number(key, fallback);
    if (!(value >= static_cast<double>(least) && value <= static_cast<double>(most)))
      fail("its option {} is {}; expected {} to {}", quote(key), value, least, most);
    return static_cast<int64_t>(value);
  }

  int64_t count(const std::string& key, std::optional<double> fallback = {}) const {
    return within(key, 1, kMostCount, fallback);
  }

  static constexpr int64_t kMostCount = 1 << 20;

 private:
  std::map<std::string, double> values_;
};

}  // namespace mlpk::import::lite
