/* What module.mjs calls in a package's WebAssembly. MLPK_QUERY is the package's NAME_query.
   SPDX-License-Identifier: 0BSD */
#include "mlpk/registry.h"

#if defined(__wasm__)
#define MLPK_EXPORT(name) __attribute__((export_name(name)))
#else
#define MLPK_EXPORT(name)
#endif

const mlpk_module* MLPK_QUERY(uint32_t abi_version);

static mlpk_misfit misfit;

static const mlpk_module* module(void) { return MLPK_QUERY(MLPK_ABI_VERSION); }

/* With bulk memory, each of these is one instruction. */
void* memcpy(void* to, const void* from, size_t size) { return __builtin_memcpy(to, from, size); }
void* memmove(void* to, const void* from, size_t size) { return __builtin_memmove(to, from, size); }
void* memset(void* to, int value, size_t size) { return __builtin_memset(to, value, size); }

MLPK_EXPORT("instanceBytes") size_t mlpk_js_instance_bytes(void) { return module()->instance_bytes; }
MLPK_EXPORT("workspaceBytes") size_t mlpk_js_workspace_bytes(void) { return module()->workspace_bytes; }
MLPK_EXPORT("reset") void mlpk_js_reset(void* instance) { module()->reset(instance); }
MLPK_EXPORT("statusText") const char* mlpk_js_status_text(int status) { return mlpk_status_text(status); }
MLPK_EXPORT("misfit") const mlpk_misfit* mlpk_js_misfit(void) { return &misfit; }

MLPK_EXPORT("init") int mlpk_js_init(void* instance, void* workspace, size_t seed) {
  const mlpk_options options = {.misfit = &misfit, .seed = seed};
  return module()->init(instance, workspace, module()->workspace_bytes, &options);
}

/* `values` has the inputs and then the outputs. Unless it `runs`, it only fills in the outputs' bounds. */
MLPK_EXPORT("call") int mlpk_js_call(void* instance, uint32_t index, const mlpk_value* values, int runs) {
  const mlpk_function* function = module()->functions[index];
  misfit.text = NULL;
  return (runs ? function->call : function->output_shapes)(
      instance, values, function->input_count, values + function->input_count, function->output_count);
}

static const char* name_at(const void* names, size_t index) { return ((const char* const*)names)[index]; }

/* The position of the closest name, or -1. */
MLPK_EXPORT("suggest") int mlpk_js_suggest(const char* wanted, const char* const* names, size_t count) {
  size_t best = 0;
  return mlpk_suggest(wanted, name_at, (const void*)names, count, &best, 1) ? (int)best : -1;
}
