// The user's data as samples: the calls that one row, picture, line of text or piece of a recording makes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/feed/feed.h"

namespace mlpk::calibrate {

struct Sample {
  std::string function;
  std::string name;                                   // for messages
  std::function<std::vector<feed::Tensors>()> calls;  // may read a file again, so that none need be kept
};

struct Samples {
  std::vector<Sample> fitted;
  std::vector<Sample> held_out;
};

// The arguments are values of `run -i`, of which one may be a folder. Which samples are held out depends on
// their content alone. The files and folders that are read are added to `files`. Samples may wait on disk
// beside `destination`.
void add_samples(const manifest::Function& function, const feed::Request& given, const Notes& note,
                 const std::string& destination, Samples& samples, std::vector<std::string>& files);

}  // namespace mlpk::calibrate
