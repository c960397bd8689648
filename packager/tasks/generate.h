// The task of a language model.
#pragma once

#include "packager/tasks/folder.h"

namespace mlpk::tasks {

void add_generate(Folder& folder, Task& task);

}  // namespace mlpk::tasks
