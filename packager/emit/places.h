// Bodies name what they work on: MLPK_WEIGHT(fc_weight_panels), MLPK_TENSOR(relu1), MLPK_DIM(seq). The
// numbers behind the names stand in NAME_places.h.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "formats/size/dim.h"
#include "packager/ctext/names.h"
#include "packager/ctext/source_file.h"

namespace mlpk::emit {

// A part of a C name, for a name of the model.
std::string word_for(std::string_view name);

class Places {
 public:
  enum class Kind : uint8_t { Input, Output, Tensor, Weight, Dim };

  // A pointer to bytes, or for a Dim its value. `number` is a position in the frame, or an offset in bytes.
  std::string of(Kind kind, const std::string& name, int64_t number);
  std::string of(const ir::Symbol& symbol) { return of(Kind::Dim, symbol.name, symbol.id); }
  std::string size(const ir::Dim& dim);

  SourceFile header(const std::string& prefix) const;

 private:
  std::map<std::tuple<Kind, std::string, int64_t>, std::string> words_;
  std::map<Kind, NameScope> scopes_;
  std::map<Kind, std::string> definitions_;
};

}  // namespace mlpk::emit
