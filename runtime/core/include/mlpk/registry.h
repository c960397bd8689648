/* Finding functions in a package's registry and making their arguments: freestanding C99.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_REGISTRY_H
#define MLPK_REGISTRY_H

#include "mlpk/abi.h"
#include "mlpk/suggest.h"

static inline int mlpk_names_equal(const char* a, const char* b) {
  while (*a && *a == *b) {
    ++a;
    ++b;
  }
  return *a == *b;
}

/* "predict" for "a.predict", which is what a linked package calls a function of its member "a". */
static inline const char* mlpk_unqualified_name(const char* name) {
  for (const char* at = name; *at; ++at) {
    if (*at == '.') return at + 1;
  }
  return name;
}

/* The functions that a name may mean: the one with exactly that name, or else all that have it as their
   unqualified name. Writes up to `capacity` of their positions into `found`, and returns how many there are.
 */
static inline size_t mlpk_find_candidates(const mlpk_module* module, const char* name, size_t* found,
                                          size_t capacity) {
  size_t count = 0;
  for (uint32_t i = 0; i < module->function_count; ++i) {
    const char* own = module->functions[i]->name;
    if (mlpk_names_equal(own, name)) {
      if (capacity > 0) found[0] = i;
      return 1;
    }
    if (mlpk_names_equal(mlpk_unqualified_name(own), name) && count++ < capacity) found[count - 1] = i;
  }
  return count;
}

/* The function that a name means, or null if there is none or there are several. */
static inline const mlpk_function* mlpk_find_function(const mlpk_module* module, const char* name) {
  size_t found = 0;
  return mlpk_find_candidates(module, name, &found, 1) == 1 ? module->functions[found] : NULL;
}

/* The position of the input or output with exactly this name, or -1. */
static inline int mlpk_find_port(const mlpk_port* ports, uint32_t count, const char* name) {
  for (uint32_t i = 0; i < count; ++i) {
    if (mlpk_names_equal(ports[i].name, name)) return (int)i;
  }
  return -1;
}

static inline const char* mlpk_internal_function_name(const void* module, size_t index) {
  return ((const mlpk_module*)module)->functions[index]->name;
}

static inline const char* mlpk_internal_port_name(const void* ports, size_t index) {
  return ((const mlpk_port*)ports)[index].name;
}

/* mlpk_suggest over a module's functions. */
static inline size_t mlpk_suggest_functions(const mlpk_module* module, const char* wanted, size_t* best,
                                            size_t capacity) {
  return mlpk_suggest(wanted, mlpk_internal_function_name, module, module->function_count, best, capacity);
}

/* mlpk_suggest over a function's inputs or outputs. */
static inline size_t mlpk_suggest_ports(const mlpk_port* ports, uint32_t count, const char* wanted,
                                        size_t* best, size_t capacity) {
  return mlpk_suggest(wanted, mlpk_internal_port_name, ports, count, best, capacity);
}

/* The workspace that an instance with this many threads needs. */
static inline size_t mlpk_workspace_bytes(const mlpk_module* module, uint32_t threads) {
  return module->workspace_bytes + (threads > 1 ? threads - 1 : 0) * module->scratch_bytes;
}

/* A dense tensor over the caller's data and extents. */
static inline mlpk_tensor mlpk_make_tensor(const void* data, mlpk_dtype dtype, int32_t ndim, int64_t* shape) {
  /* DLPack has no constant tensor. Inputs are never written. */
  mlpk_tensor tensor = {(void*)(uintptr_t)data, MLPK_DEVICE_CPU, 0, ndim, dtype, shape, NULL, 0};
  return tensor;
}

/* The size of a dense tensor's elements together. */
static inline size_t mlpk_tensor_bytes(const mlpk_tensor* tensor) {
  size_t bytes = (tensor->dtype.bits + 7u) / 8u;
  for (int32_t axis = 0; axis < tensor->ndim; ++axis) bytes *= (size_t)tensor->shape[axis];
  return bytes;
}

/* Frees a result if it owns its bytes, and empties it, so that releasing it again does nothing. */
static inline void mlpk_bytes_release(mlpk_bytes* bytes) {
  const mlpk_bytes empty = {NULL, 0, NULL, NULL};
  const mlpk_bytes old = *bytes;
  *bytes = empty;
  if (old.free) (old.free)(old.argument);
}

/* Whether the module's init takes the field of mlpk_options at this offset. It refuses any other that is set.
 */
static inline int mlpk_knows_option(const mlpk_module* module, size_t offset) {
  return module->size > offsetof(mlpk_module, options_bytes) && module->options_bytes > offset;
}

/* Gives `to` the should_stop of `from`, or none if the module's init would refuse it. */
static inline void mlpk_pass_should_stop(mlpk_options* to, const mlpk_options* from,
                                         const mlpk_module* module) {
  const int is_known = mlpk_knows_option(module, offsetof(mlpk_options, should_stop_argument));
  to->should_stop = is_known ? from->should_stop : NULL;
  to->should_stop_argument = is_known ? from->should_stop_argument : NULL;
}

/* The same for every option that an older package may not know. */
static inline void mlpk_pass_options(mlpk_options* to, const mlpk_options* from, const mlpk_module* module) {
  const int is_known = mlpk_knows_option(module, offsetof(mlpk_options, seed));
  mlpk_pass_should_stop(to, from, module);
  to->misfit = is_known ? from->misfit : NULL;
  to->seed = is_known ? from->seed : 0;
}

/* A few words for a status. */
static inline const char* mlpk_status_text(int status) {
  switch (status) {
    case MLPK_OK: return "success";
    case MLPK_ERROR_ARGUMENT: return "an argument is null or not valid";
    case MLPK_ERROR_WORKSPACE: return "the workspace is too small";
    case MLPK_ERROR_ALIGNMENT: return "a buffer is misaligned";
    case MLPK_ERROR_CPU: return "this CPU lacks instructions that the code needs";
    case MLPK_ERROR_INSTANCE: return "the instance has not been set up";
    case MLPK_ERROR_COUNT: return "the number of inputs or outputs is wrong";
    case MLPK_ERROR_DTYPE: return "a tensor has the wrong element type";
    case MLPK_ERROR_SHAPE: return "sizes are wrong or inconsistent";
    case MLPK_ERROR_LAYOUT: return "a tensor is not dense and row-major in the CPU's memory";
    case MLPK_ERROR_RANGE: return "a free dimension is out of range";
    case MLPK_ERROR_INDEX: return "an index is out of range";
    case MLPK_ERROR_BOUND: return "a size that depends on the data passed its bound";
    case MLPK_ERROR_STATE: return "the state has reached its bound";
    case MLPK_ERROR_NAME: return "nothing has that name";
    case MLPK_ERROR_IO: return "a system call failed";
    case MLPK_ERROR_PACKAGE: return "the package is not valid";
    case MLPK_ERROR_MEMORY: return "out of memory";
    case MLPK_ERROR_INTERNAL: return "internal error";
    case MLPK_ERROR_IMPORT: return "an import is not bound, or does not fit";
    case MLPK_ERROR_EXTERN: return "a function in the package's own C failed";
    case MLPK_ERROR_STOPPED: return "the call was stopped";
    case MLPK_ERROR_TEXT: return "a text is not valid UTF-8";
    case MLPK_ERROR_CONTEXT: return "there are more tokens than the context holds";
    default: return "unknown status";
  }
}

#endif
