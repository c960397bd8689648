// `mlpack run --expect`: outputs against what another engine, or an earlier package, gave.
#pragma once

#include "cli/run/source.h"
#include "formats/value/node.h"

namespace mlpk::cli {

struct ExpectArguments {
  Values files;
  Value share, absolute, relative;
};

Command with_expect_flags(Command command, ExpectArguments& arguments);

// An element may differ by absolute + relative * |expected| + share * the largest finite |expected|.
struct Allowance {
  double absolute = 0;
  double relative = 0;
  double share = 0;
};

// None where the flags leave it to each output's type.
std::optional<Allowance> parse_allowance(const ExpectArguments& arguments);

// One slot for each output. Fails if the files hold none of them.
using Expected = std::vector<std::optional<Given>>;
Expected read_expected(const manifest::Function& function, const Values& files, const Reading& reading);

struct Comparison {
  std::string text;
  value::Node json;
  Values differing;  // the outputs' names, quoted
};

// `picture` says how an output becomes a picture, where one is expected.
Comparison compare(const manifest::Function& function, const std::vector<Tensor>& outputs,
                   const Expected& expected, const std::optional<Allowance>& allowance,
                   const Reading& reading, const spec::Preprocessing& picture);

}  // namespace mlpk::cli
