/* The checks that every package's entry points share: freestanding C99.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_ENTRY_H
#define MLPK_ENTRY_H

#include "mlpk/registry.h"
#include "mlpk_cpu.h"

#if defined(__GNUC__)
#define MLPK_ZERO(pointer, bytes) __builtin_memset(pointer, 0, bytes)
#else
#include <string.h>
#define MLPK_ZERO(pointer, bytes) memset(pointer, 0, bytes)
#endif

/* ---- Setting up an instance ---- */

/* What one target's code asks of an instance. */
typedef struct mlpk_needs {
  const char* const* variants; /* best first */
  const uint32_t* features;    /* of each variant */
  uint32_t variant_count;
  size_t workspace_bytes;
  size_t scratch_bytes;
  size_t alignment;
  const void* weights;
  const void* descriptor;
} mlpk_needs;

static inline int mlpk_choose_variant(const mlpk_needs* needs, const char* wanted, uint32_t* chosen) {
  int status = MLPK_ERROR_NAME;
  const uint32_t present = needs->features[0] ? mlpk_cpu_features() : 0;
  for (uint32_t i = 0; i < needs->variant_count; ++i) {
    if (wanted && !mlpk_names_equal(wanted, needs->variants[i])) continue;
    *chosen = i;
    if ((needs->features[i] & ~present) == 0) return MLPK_OK;
    status = MLPK_ERROR_CPU;
  }
  return status;
}

static inline int mlpk_complete_options(mlpk_options* options, const mlpk_needs* needs) {
  /* Code that is linked without its weights has the descriptor in their place. Being volatile, this also
     keeps the descriptor in every program that sets up an instance, whatever the linker discards. */
  const void* volatile descriptor = needs->descriptor;

  if (options->flags != 0) return MLPK_ERROR_ARGUMENT;
  for (size_t i = 0; i < sizeof options->reserved / sizeof options->reserved[0]; ++i) {
    if (options->reserved[i]) return MLPK_ERROR_ARGUMENT;
  }
  if (options->threads == 0 || !options->parallel_for) options->threads = 1;
  if (!options->weights) options->weights = needs->weights;
  if (options->weights == descriptor) return MLPK_ERROR_ARGUMENT;
  return (uintptr_t)options->weights % needs->alignment == 0 ? MLPK_OK : MLPK_ERROR_ALIGNMENT;
}

static inline int mlpk_check_workspace(const void* workspace, size_t bytes, uint32_t threads,
                                       const mlpk_needs* needs) {
  if (!workspace || bytes < needs->workspace_bytes) return MLPK_ERROR_WORKSPACE;
  if (threads > 1 && (bytes - needs->workspace_bytes) / (threads - 1) < needs->scratch_bytes) {
    return MLPK_ERROR_WORKSPACE;
  }
  return (uintptr_t)workspace % needs->alignment == 0 ? MLPK_OK : MLPK_ERROR_ALIGNMENT;
}

static inline int mlpk_set_up(mlpk_instance* instance, void* workspace, size_t bytes,
                              const mlpk_options* given, const mlpk_needs* needs) {
  mlpk_options* options = &instance->options;
  int status = MLPK_OK;
  instance->workspace = NULL;
  instance->reserved = 0;
  if (given) {
    *options = *given;
  } else {
    MLPK_ZERO(options, sizeof *options);
  }

  status = mlpk_complete_options(options, needs);
  if (status == MLPK_OK) status = mlpk_check_workspace(workspace, bytes, options->threads, needs);
  if (status == MLPK_OK) status = mlpk_choose_variant(needs, options->variant, &instance->variant);
  if (status != MLPK_OK) return status;
  options->variant = needs->variants[instance->variant];
  instance->workspace = (uint8_t*)workspace;
  return MLPK_OK;
}

/* Starts the counter of a function's random numbers. Two seeds lie far more calls apart than anybody makes.
 */
static inline void mlpk_seed(const mlpk_instance* instance, size_t offset) {
  const uint64_t start = instance->options.seed * UINT64_C(0x9e3779b97f4a7c15);
  for (size_t i = 0; i < sizeof start; ++i) instance->workspace[offset + i] = ((const uint8_t*)&start)[i];
}

/* ---- The packed convention ---- */

#define MLPK_PACKED_PARAMETERS \
  void *instance, const mlpk_value *inputs, size_t input_count, const mlpk_value *outputs, size_t output_count

static inline mlpk_tensor* mlpk_value_tensor(const mlpk_value* value) {
  return value->kind == MLPK_VALUE_TENSOR ? (mlpk_tensor*)value->pointer : NULL;
}

/* The first element of a tensor that has been checked. */
static inline void* mlpk_value_data(const mlpk_value* value) {
  const mlpk_tensor* tensor = (const mlpk_tensor*)value->pointer;
  return tensor->data ? (char*)tensor->data + tensor->byte_offset : NULL;
}

/* Strides do not matter along an axis of one element, nor in a tensor of none. */
static inline int mlpk_is_dense(const mlpk_tensor* tensor) {
  uint64_t stride = 1;
  int dense = 1;
  if (tensor->device_type != MLPK_DEVICE_CPU) return 0;
  if (!tensor->strides) return 1;
  for (int32_t axis = tensor->ndim - 1; axis >= 0; --axis) {
    if (tensor->shape[axis] == 0) return 1;
    if (tensor->shape[axis] != 1 && (uint64_t)tensor->strides[axis] != stride) dense = 0;
    stride *= (uint64_t)tensor->shape[axis];
  }
  return dense;
}

static inline int mlpk_check_rank(const mlpk_port* port, const mlpk_tensor* tensor) {
  if (!tensor) return MLPK_ERROR_ARGUMENT;
  if (tensor->ndim != port->rank) return MLPK_ERROR_SHAPE;
  return tensor->ndim == 0 || tensor->shape ? MLPK_OK : MLPK_ERROR_ARGUMENT;
}

/* Everything about a tensor but its data and the extents that vary. */
static inline int mlpk_check_port(const mlpk_port* port, const mlpk_tensor* tensor) {
  const int status = mlpk_check_rank(port, tensor);
  if (status != MLPK_OK) return status;
  if (tensor->dtype.code != port->dtype.code || tensor->dtype.bits != port->dtype.bits ||
      tensor->dtype.lanes != 1) {
    return MLPK_ERROR_DTYPE;
  }
  for (int32_t axis = 0; axis < port->rank; ++axis) {
    if (port->shape[axis] >= 0 && tensor->shape[axis] != port->shape[axis]) return MLPK_ERROR_SHAPE;
  }
  return mlpk_is_dense(tensor) ? MLPK_OK : MLPK_ERROR_LAYOUT;
}

/* Takes the free dimensions in one input from its shape. Those that are not known yet are negative. */
static inline int mlpk_bind_input(const mlpk_function* function, const mlpk_port* port,
                                  const mlpk_tensor* tensor, int64_t* dims) {
  const int status = mlpk_check_port(port, tensor);
  if (status != MLPK_OK) return status;
  for (int32_t axis = 0; axis < port->rank; ++axis) {
    const int64_t k = -1 - port->shape[axis];
    const int64_t extent = tensor->shape[axis];
    if (k < 0) continue;
    if (extent < function->dimensions[k].min || extent > function->dimensions[k].max) return MLPK_ERROR_RANGE;
    if (dims[k] >= 0 && dims[k] != extent) return MLPK_ERROR_SHAPE;
    dims[k] = extent;
  }
  return MLPK_OK;
}

/* Checks the inputs, and gives the value of each free dimension. */
static inline int mlpk_bind_inputs(const mlpk_function* function, const mlpk_value* inputs, size_t count,
                                   int64_t* dims) {
  if (count != function->input_count) return MLPK_ERROR_COUNT;
  if (count > 0 && !inputs) return MLPK_ERROR_ARGUMENT;
  for (uint32_t k = 0; k < function->dimension_count; ++k) dims[k] = -1;
  for (size_t i = 0; i < count; ++i) {
    const int status = mlpk_bind_input(function, &function->inputs[i], mlpk_value_tensor(&inputs[i]), dims);
    if (status != MLPK_OK) return status;
  }
  return MLPK_OK;
}

/* `bounds` has a value for each extent that varies, over all outputs in order. */
static inline int mlpk_check_outputs(const mlpk_function* function, const mlpk_value* outputs, size_t count,
                                     const int64_t* bounds) {
  if (count != function->output_count) return MLPK_ERROR_COUNT;
  if (count > 0 && !outputs) return MLPK_ERROR_ARGUMENT;
  for (size_t i = 0; i < count; ++i) {
    const mlpk_port* port = &function->outputs[i];
    const mlpk_tensor* tensor = mlpk_value_tensor(&outputs[i]);
    const int status = mlpk_check_port(port, tensor);
    if (status != MLPK_OK) return status;
    for (int32_t axis = 0; axis < port->rank; ++axis) {
      if (port->shape[axis] < 0 && tensor->shape[axis] != *bounds++) return MLPK_ERROR_SHAPE;
    }
  }
  return MLPK_OK;
}

/* Gives the outputs the dtypes and shapes that mlpk_check_outputs asks for. */
static inline int mlpk_shape_outputs(const mlpk_function* function, const mlpk_value* outputs, size_t count,
                                     const int64_t* bounds) {
  if (count != function->output_count) return MLPK_ERROR_COUNT;
  if (count > 0 && !outputs) return MLPK_ERROR_ARGUMENT;
  for (size_t i = 0; i < count; ++i) {
    const mlpk_port* port = &function->outputs[i];
    mlpk_tensor* tensor = mlpk_value_tensor(&outputs[i]);
    const int status = mlpk_check_rank(port, tensor);
    if (status != MLPK_OK) return status;
    tensor->dtype = port->dtype;
    for (int32_t axis = 0; axis < port->rank; ++axis) {
      tensor->shape[axis] = port->shape[axis] < 0 ? *bounds++ : port->shape[axis];
    }
  }
  return MLPK_OK;
}

/* ---- Constant strings through the packed convention ---- */

typedef struct mlpk_text {
  const char* data;
  size_t size;
} mlpk_text;

static inline int mlpk_return_text(mlpk_text text, const mlpk_value* outputs, size_t count) {
  const mlpk_bytes result = {text.data, text.size, NULL, NULL};
  if (count != 1) return MLPK_ERROR_COUNT;
  if (!outputs || outputs->kind != MLPK_VALUE_BYTES || !outputs->pointer) return MLPK_ERROR_ARGUMENT;
  *(mlpk_bytes*)outputs->pointer = result;
  return MLPK_OK;
}

static inline int mlpk_bytes_spell(const mlpk_bytes* bytes, const char* name) {
  size_t i = 0;
  while (i < bytes->size && name[i] && name[i] == bytes->data[i]) ++i;
  return i == bytes->size && !name[i];
}

/* `texts` has the JSON of the package, and then that of each function. */
static inline int mlpk_describe(const mlpk_module* module, const mlpk_text* texts, const mlpk_value* inputs,
                                size_t input_count, const mlpk_value* outputs, size_t output_count) {
  if (input_count == 0) return mlpk_return_text(texts[0], outputs, output_count);
  if (input_count != 1) return MLPK_ERROR_COUNT;
  if (!inputs || inputs->kind != MLPK_VALUE_BYTES || !inputs->pointer) return MLPK_ERROR_ARGUMENT;
  for (uint32_t i = 0; i < module->function_count; ++i) {
    if (mlpk_bytes_spell((const mlpk_bytes*)inputs->pointer, module->functions[i]->name)) {
      return mlpk_return_text(texts[1 + i], outputs, output_count);
    }
  }
  return MLPK_ERROR_NAME;
}

#endif
