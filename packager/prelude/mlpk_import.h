/* Binding and calling the functions of other packages.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_IMPORT_H
#define MLPK_IMPORT_H

#include "mlpk/registry.h"

static inline int mlpk_port_serves(const mlpk_port* expected, const mlpk_port* found) {
  if (!mlpk_names_equal(expected->name, found->name) || expected->rank != found->rank ||
      expected->dtype.code != found->dtype.code || expected->dtype.bits != found->dtype.bits) {
    return 0;
  }
  for (int32_t axis = 0; axis < expected->rank; ++axis) {
    const int both_vary = expected->shape[axis] < 0 && found->shape[axis] < 0;
    if (!both_vary && expected->shape[axis] != found->shape[axis]) return 0;
  }
  return 1;
}

/* The registry does not say how an output's extents vary, so each call checks those. */
static inline int mlpk_function_serves(const mlpk_function* expected, const mlpk_function* found) {
  if (expected->input_count != found->input_count || expected->output_count != found->output_count) return 0;
  for (uint32_t i = 0; i < expected->input_count; ++i) {
    if (!mlpk_port_serves(&expected->inputs[i], &found->inputs[i])) return 0;
    for (int32_t axis = 0; axis < expected->inputs[i].rank; ++axis) {
      if (expected->inputs[i].shape[axis] >= 0) continue;
      const mlpk_dimension* used = &expected->dimensions[-1 - expected->inputs[i].shape[axis]];
      const mlpk_dimension* taken = &found->dimensions[-1 - found->inputs[i].shape[axis]];
      if (used->min < taken->min || used->max > taken->max) return 0;
    }
  }
  for (uint32_t i = 0; i < expected->output_count; ++i) {
    if (!mlpk_port_serves(&expected->outputs[i], &found->outputs[i])) return 0;
  }
  return 1;
}

/* A null slot, or one without a function, empties `into`. */
static inline int mlpk_fill_slot(mlpk_slot* into, const mlpk_slot* slot, const mlpk_function* expected) {
  const mlpk_slot empty = {NULL, NULL, NULL};
  if (!slot || !slot->function) {
    *into = empty;
    return MLPK_OK;
  }
  if (!slot->instance || !slot->function->call || !mlpk_function_serves(expected, slot->function)) {
    return MLPK_ERROR_IMPORT;
  }
  *into = *slot;
  return MLPK_OK;
}

/* `data` has the inputs and then the outputs, and `extents` all their shapes in that order. `room` has the
   most that each of those may be. `tensors` and `values` have a place for each port. */
static inline int mlpk_call_slot(const mlpk_slot* slot, const void* const* data, int64_t* extents,
                                 const int64_t* room, mlpk_tensor* tensors, mlpk_value* values) {
  const mlpk_function* function = slot->function;
  if (!function) return MLPK_ERROR_IMPORT;
  const uint32_t inputs = function->input_count;
  const uint32_t outputs = function->output_count;
  int32_t axes = 0;
  for (uint32_t i = 0; i < inputs + outputs; ++i) {
    const mlpk_port* port = i < inputs ? &function->inputs[i] : &function->outputs[i - inputs];
    const mlpk_tensor tensor = {.data = (void*)(uintptr_t)data[i],
                                .device_type = MLPK_DEVICE_CPU,
                                .ndim = port->rank,
                                .dtype = port->dtype,
                                .shape = extents + axes};
    tensors[i] = tensor;
    values[i].kind = MLPK_VALUE_TENSOR;
    values[i].pointer = &tensors[i];
    for (int32_t axis = 0; axis < port->rank; ++axis, ++axes) extents[axes] = room[axes];
  }
  const int status = function->output_shapes(slot->instance, values, inputs, values + inputs, outputs);
  if (status != MLPK_OK) return status;
  for (int32_t axis = 0; axis < axes; ++axis) {
    if (extents[axis] > room[axis]) return MLPK_ERROR_IMPORT;
  }
  return function->call(slot->instance, values, inputs, values + inputs, outputs);
}

#endif
