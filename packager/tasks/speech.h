// The task of a speech recogniser.
#pragma once

#include "packager/tasks/folder.h"

namespace mlpk::tasks {

// With an encoder and a decoder over windows of log-mel features, or with one model and CTC.
void add_transcribe(Folder& folder, Task& task);

// (logits: f32[1,frames,tokens]) -> (text). `tokens` is 0 for as many as the vocabulary has.
ir::FunctionPtr ctc_stage(Folder& folder, int64_t most_frames, int64_t tokens);

}  // namespace mlpk::tasks
