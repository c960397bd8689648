// The part of `mlpack run` that is the same on this machine and on a device: from the files that go in to
// what is printed and written.
#pragma once

#include "cli/run/conversation.h"
#include "cli/run/expect.h"
#include "cli/run/outputs.h"
#include "cli/run/reading.h"
#include "runtime/feed/batches.h"

namespace mlpk::cli {

struct DataArguments {
  Values inputs, only;
  Value output, format, top, labels;
  bool json = false;
  bool reset = false;
  bool split_rows = false;
  TextArguments text;
  ReadingArguments reading;
  ExpectArguments expect;
};

// What is printed, in both of its forms.
struct Report {
  std::string text;
  value::Node fields;
};

class DataRun {
 public:
  // Checks the flags. A run that is `timed` makes up missing inputs, and shows no values unless asked.
  DataRun(const DataArguments& arguments, bool timed, const Value& package);

  // Adds the outputs and their comparison to the report. Gives the inputs of the first call.
  feed::Tensors run(const manifest::Function& whole, const feed::Callee& callee, Report& report);

  // Whether all that is wanted of a text is to print it.
  bool only_prints() const { return !timed_ && !arguments_.json && arguments_.expect.files.empty(); }

  // Writes the files and prints the report; then throws Difference if there was one.
  void finish(const Report& report) const;

 private:
  void choose_outputs(const manifest::Function& function);

  const DataArguments& arguments_;
  bool timed_;
  feed::Reading reading_;
  std::optional<Tolerance> tolerance_;
  Ranking ranking_;
  manifest::Function shown_;  // with the outputs that --only leaves
  Outputs outputs_;
  spec::Preprocessing picture_;
  std::optional<int64_t> sample_rate_;
  Values differing_;
};

}  // namespace mlpk::cli
