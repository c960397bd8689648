#include "packager/import/onnx/operators.h"

namespace mlpk::import {

int newest_opset(std::string_view domain) {
  if (domain == kDefaultDomain) return 29;
  if (domain == kMlDomain) return 5;
  return domain == kPreviewDomain || domain == kTrainingDomain || domain == kMicrosoftDomain ? 1 : 0;
}

Operator Operator::in(std::string_view other_domain) && {
  domain = other_domain;
  return std::move(*this);
}

Operator Operator::since(int opset) && {
  first_opset = opset;
  return std::move(*this);
}

Operator Operator::until(int opset) && {
  last_opset = opset;
  return std::move(*this);
}

Operator Operator::known_inputs(std::vector<KnownInput> inputs) && {
  known = std::move(inputs);
  return std::move(*this);
}

Operator Operator::moves() && {
  halves = Halves::Moved;
  return std::move(*this);
}

Operator Operator::type_sensitive() && {
  halves = Halves::Kept;
  return std::move(*this);
}

Operator Operator::limit(std::string_view text) && {
  limits = text;
  return std::move(*this);
}

std::vector<const Operator*> find_operators(std::string_view domain, std::string_view name) {
  std::vector<const Operator*> rows;
  for (const Family& family : families()) {
    for (const Operator& row : family.operators) {
      if (row.name == name && row.domain == domain) rows.push_back(&row);
    }
  }
  return rows;
}

const std::vector<RefusedOperators>& refused_operators() {
  static const std::vector<RefusedOperators> kRefused = {
      {{"ImageDecoder"},
       "it decodes an image file, which has no bound on its size",
       "decode the image before the call"},
  };
  return kRefused;
}

}  // namespace mlpk::import
