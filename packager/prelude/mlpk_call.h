/* How a function's body calls its kernels.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_CALL_H
#define MLPK_CALL_H

#include <stddef.h>
#include <stdint.h>

#include "mlpk_float_mode.h"
#include "mlpk_frame.h"

/* A kernel's work comes in this many parts, and one call does those in [begin, end). */
#define MLPK_PARTS 1024

/* Below this many operations, waking other threads costs more than it saves. */
#define MLPK_SHARED_WORK 400000

typedef int mlpk_kernel(const void* const* arguments, const int64_t* dims, uint8_t* scratch, int64_t begin,
                        int64_t end);

#if defined(__GNUC__)
#define MLPK_OUT_OF_LINE static __attribute__((noinline, unused))
#define MLPK_COPY __builtin_memcpy
#define MLPK_MOVE __builtin_memmove
#define MLPK_FILL __builtin_memset
#define MLPK_FENCE() __asm__ volatile("" ::: "memory")
#else
#include <string.h>
#define MLPK_OUT_OF_LINE static inline
#define MLPK_COPY memcpy
#define MLPK_MOVE memmove
#define MLPK_FILL memset
#define MLPK_FENCE() (void)0
#endif

/* Returns the call's status if it fails. */
#define MLPK_TRY(call)                  \
  do {                                  \
    const int tried = (call);           \
    if (tried != MLPK_OK) return tried; \
  } while (0)

typedef struct mlpk_job {
  mlpk_kernel* kernel;
  const void* const* arguments;
  const mlpk_frame* frame;
  int64_t scratch_bytes;
  int64_t shares;
  int status;
  mlpk_float_mode mode; /* the caller's */
} mlpk_job;

static inline void mlpk_run_shares(void* argument, int64_t begin, int64_t end, uint32_t thread) {
  mlpk_job* job = (mlpk_job*)argument;
  const mlpk_float_mode own = mlpk_get_float_mode();
  if (own != job->mode) mlpk_set_float_mode(job->mode);
  const int status =
      job->kernel(job->arguments, job->frame->dims, job->frame->scratch + thread * job->scratch_bytes,
                  begin * MLPK_PARTS / job->shares, end * MLPK_PARTS / job->shares);
  if (own != job->mode) mlpk_set_float_mode(own);
  if (status == MLPK_OK) return;
#if defined(__GNUC__)
  __atomic_store_n(&job->status, status, __ATOMIC_RELAXED);
#else
  job->status = status;
#endif
}

static inline void mlpk_mark(const mlpk_frame* frame, uint32_t step, uint32_t finished) {
  const mlpk_options* options = frame->options;
  if (options->profile) options->profile(options->profile_argument, frame->first_step + step, finished);
}

static inline int mlpk_run_with_hooks(mlpk_job* job, uint32_t step, int64_t work) {
  const mlpk_options* options = job->frame->options;
  mlpk_mark(job->frame, step, 0);
  if (options->threads > 1 && work >= MLPK_SHARED_WORK) {
    /* A long kernel gets more shares than threads, so that one slow thread does not hold up the rest. */
    job->shares = (int64_t)options->threads * (work >= (int64_t)64 * MLPK_SHARED_WORK ? 2 : 1);
    options->parallel_for(options->pool, mlpk_run_shares, job, job->shares);
  } else {
    mlpk_run_shares(job, 0, 1, 0);
  }
  mlpk_mark(job->frame, step, 1);
  return job->status;
}

/* Gives the status, and tells a caller who has asked which sizes were at fault. */
static inline int mlpk_refuse(const mlpk_frame* frame, int status, const char* text, int64_t first,
                              int64_t second) {
  mlpk_misfit* misfit = frame->options->misfit;
  if (misfit) {
    misfit->text = text;
    misfit->first = first;
    misfit->second = second;
  }
  return status;
}

static inline int mlpk_is_stopped(const mlpk_frame* frame) {
  const mlpk_options* options = frame->options;
  return options->should_stop && options->should_stop(options->should_stop_argument);
}

/* `work` is 0 for a kernel that cannot be shared between threads. */
MLPK_OUT_OF_LINE int mlpk_run(const mlpk_frame* frame, int64_t scratch_bytes, uint32_t step,
                              mlpk_kernel* kernel, int64_t work, const void* const* arguments) {
  if (mlpk_is_stopped(frame)) return MLPK_ERROR_STOPPED;
  if (frame->options->profile || (frame->options->threads > 1 && work >= MLPK_SHARED_WORK)) {
    mlpk_job job = {kernel, arguments, frame, scratch_bytes, 1, MLPK_OK, mlpk_get_float_mode()};
    return mlpk_run_with_hooks(&job, step, work);
  }
  return kernel(arguments, frame->dims, frame->scratch, 0, MLPK_PARTS);
}

/* The frame of an internal function. */
static inline mlpk_frame mlpk_enter(const mlpk_frame* caller, uint32_t step, uint8_t* arena,
                                    const void* const* inputs, void* const* outputs, int64_t* dims) {
  mlpk_frame frame = *caller;
  frame.first_step += step;
  frame.arena = arena;
  frame.inputs = inputs;
  frame.outputs = outputs;
  frame.dims = dims;
  return frame;
}

/* Runs a kernel on the pointers that follow `work`, and returns from the body if it fails.
   It uses the body's `frame`, `kernels` and `scratch_bytes`. Within a kernel each byte has one type, but the
   next may give it another. The fences keep a compiler that sees both from reordering their accesses. */
#define MLPK_RUN(step, kernel, work, ...)                                                      \
  do {                                                                                         \
    const void* const arguments[] = {__VA_ARGS__};                                             \
    MLPK_FENCE();                                                                              \
    const int status = mlpk_run(frame, scratch_bytes, step, kernels[kernel], work, arguments); \
    MLPK_FENCE();                                                                              \
    if (status != MLPK_OK) return status;                                                      \
  } while (0)

#endif
