// The stage from a picture to a model's input.
#pragma once

#include "packager/tasks/building.h"
#include "packager/tasks/folder.h"

namespace mlpk::tasks {

// (picture: u8[height,width,3]) -> (the input), as the input's preprocessing says. Fails, with the reason, if
// the input does not hold just one picture.
ir::FunctionPtr picture_stage(const ir::Port& input, const Notes& note);

// The same function, with a picture in place of each input that has settings for one. `function` is internal.
ir::FunctionPtr on_pictures(std::string name, const ir::FunctionPtr& function, const Notes& note);

// "pixel_values", as the folder's preprocessor and the flags describe it.
ir::Port picture_input(Folder& folder);

}  // namespace mlpk::tasks
