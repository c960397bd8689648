// The tasks that run a model once: embedding and classifying.
#pragma once

#include "packager/tasks/building.h"
#include "packager/tasks/folder.h"

namespace mlpk::tasks {

void add_embed(Folder& folder, Task& task);
void add_classify(Folder& folder, Task& task);

// (last_hidden_state: f32[1,count,width]) -> (embedding: f32[width])
ir::FunctionPtr pool_stage(Folder& folder, int64_t most_tokens, int64_t width);

// A model whose input for ids is `input_ids: i64[1,NAME]`, and that gets the usual others.
ir::Graph import_on_ids(Folder& folder, const std::string& model, const std::string& name,
                        int64_t most_tokens);

// A model that has the port as an input, of any type of float. Any mask is all ones.
ir::Graph import_on(Folder& folder, const std::string& model, const std::function<ir::Port(Builder&)>& port);

// The first of these outputs that the model has becomes its only one, as f32.
ir::Port keep_output(ir::Graph& graph, const std::string& model, const std::vector<std::string>& names);

}  // namespace mlpk::tasks
