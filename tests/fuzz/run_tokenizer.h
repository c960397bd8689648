/* Calls the prelude's tokenizer, which is C, as a package's body does. */
#pragma once

#include "packager/prelude/mlpk_settings.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each gives a status. `ids` has room for the context, and `text` for the most bytes of `*count` ids. */
int run_tokenize(const mlpk_tokenizing* settings, const void* tables, uint8_t* arena, const uint8_t* text,
                 int64_t* count, int64_t* ids);
int run_detokenize(const mlpk_detokenizing* settings, const void* tables, const int64_t* ids, int64_t* count,
                   uint8_t* text);

#ifdef __cplusplus
}
#endif
