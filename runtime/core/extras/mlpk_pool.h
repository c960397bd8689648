/* A thread pool for mlpk_options, on POSIX threads. Compile mlpk_pool.c with -pthread.
   SPDX-License-Identifier: 0BSD

     mlpk_options options = {0};
     options.threads = 4;
     options.pool = mlpk_pool_create(options.threads);
     options.parallel_for = mlpk_pool_run;

   A pool serves one call at a time, so instances that run at the same time need one each. */
#ifndef MLPK_POOL_H
#define MLPK_POOL_H

#include "mlpk/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MLPK_POOL_MAX_THREADS 1024

typedef struct mlpk_pool mlpk_pool;

/* Starts threads - 1 workers, since the caller works too. Returns null if `threads` is 0 or over the maximum,
   or if the system refuses. */
mlpk_pool* mlpk_pool_create(uint32_t threads);

/* Stops the workers and frees the pool, which may be null. */
void mlpk_pool_destroy(mlpk_pool* pool);

/* An mlpk_parallel_for. With a null pool the caller does all the work. */
void mlpk_pool_run(void* pool, mlpk_task task, void* argument, int64_t count);

#ifdef __cplusplus
}
#endif

#endif
