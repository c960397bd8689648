// Whole tasks, and their stages, from the files of a model's folder.
//
//   embed        text -> tokenize -> model -> pool
//   classify     text -> tokenize -> model -> softmax, or the same from a picture
//   generate     text -> [ template, tokenize, decoder, sample, detokenize ] -> text
//   transcribe   samples -> [ mel, encoder, decoder, detokenize ] -> text, or model -> CTC -> detokenize
//
// A stage is a graph where it can be, and otherwise a built-in function over constant tables. In brackets,
// such a function drives the graphs. A model is known by its inputs, its outputs and its settings, and never
// by its name.
#pragma once

#include <string>
#include <vector>

#include "formats/base/text.h"
#include "formats/package/preprocessing.h"
#include "packager/import/import.h"
#include "packager/ir/function.h"

namespace mlpk::tasks {

struct Request {
  spec::TaskSpec spec;                 // with paths as the process opens them
  import::Options options;             // of which the bounds and the notes count
  PreprocessingByInput preprocessing;  // over the folder's
};

// Its functions are internal, and have the names that a folder's package gives them.
struct Task {
  ir::FunctionPtr main;
  std::vector<ir::FunctionPtr> pieces;  // that give its result bit by bit. Their names start with its own
  std::vector<ir::FunctionPtr> stages;  // that are of use by themselves
  std::vector<import::Model> models;    // without their graphs
  std::vector<std::string> settings;    // the other files that were read
};

Task make_task(const Request& request);

// The name of a --bound for the bytes of a text.
inline constexpr const char* kTextBound = "text";

}  // namespace mlpk::tasks
