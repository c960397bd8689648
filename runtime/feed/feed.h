// A function on all the rows of some files.
//
//   arguments -> assignment.h -> source.h -> inputs.h -> batches.h -> results.h
//                which port      numbers     its type    calls        outputs
//
// A long table takes that way a part at a time, so that its length costs no memory. It is read whole where
// another input has rows too, or an output has them on a later axis.
#pragma once

#include "runtime/feed/inputs.h"
#include "runtime/feed/results.h"

namespace mlpk::feed {

struct Request {
  Values arguments;  // see assign()
  Reading reading;
  bool makes_up = false;  // see gather_inputs()
  bool resets = false;    // this and the next as in BatchOptions
  bool splits_rows = false;
};

struct Fed {
  Tensors first_inputs;  // of the first call
  bool has_more_calls = false;
  spec::Preprocessing picture;         // how the first picture was read
  std::optional<int64_t> sample_rate;  // at which the model got a recording
};

// The results are those of without_text_bytes(whole).
Fed run(const manifest::Function& whole, const Request& request, const Callee& given, Results& results);

// The calls that run() would make, but with as few rows in each as the function takes.
struct Calls {
  int64_t count = 0;
  std::function<Tensors(int64_t call)> inputs;
};
Calls calls_by_row(const manifest::Function& whole, const Request& request);

}  // namespace mlpk::feed
