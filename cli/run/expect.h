// `mlpack run --expect`: outputs against what another engine, or an earlier package, gave.
#pragma once

#include "cli/command.h"
#include "formats/tensor/compare.h"
#include "formats/value/node.h"
#include "runtime/feed/source.h"

namespace mlpk::cli {

struct ExpectArguments {
  Values files;
  Value share, absolute, relative;
};

Command with_expect_flags(Command command, ExpectArguments& arguments);

// None where the flags leave it to each output's type.
std::optional<Tolerance> parse_tolerance(const ExpectArguments& arguments);

// One slot for each output. Fails if the files hold none of them.
using Expected = std::vector<std::optional<feed::Given>>;
Expected read_expected(const manifest::Function& function, const Values& files, const feed::Reading& reading);

struct Verdict {
  std::string text;
  value::Node json;
  Values differing;  // the outputs' names, quoted
};

// `picture` says how an output becomes a picture, where one is expected.
Verdict compare(const manifest::Function& function, const std::vector<Tensor>& outputs,
                const Expected& expected, const std::optional<Tolerance>& tolerance,
                const feed::Reading& reading, const spec::Preprocessing& picture);

}  // namespace mlpk::cli
