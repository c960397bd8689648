/* How a body runs neighbouring kernels a few lines at a time.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_STRIPS_H
#define MLPK_STRIPS_H

#include "mlpk_call.h"

/* In the lines of the last kernel's result. */
typedef struct mlpk_strip {
  ptrdiff_t lines;              /* of an image */
  ptrdiff_t height;             /* of a strip */
  ptrdiff_t ahead;              /* strips start this far before the first line that is wanted */
  ptrdiff_t next, end;          /* what is left of this thread's share, over all images */
  ptrdiff_t image, first, last; /* its part of the current image */
  ptrdiff_t from, to;           /* the current strip */
} mlpk_strip;

/* The part of a tensor that the current strip needs. Its newest line is pace * strip.to + lead - 1. */
typedef struct mlpk_band {
  uint8_t* data;
  ptrdiff_t lines, line_bytes, pace, lead, back, halo;
  uint8_t* origin;      /* where the first line of the first image would lie */
  ptrdiff_t begin, end; /* the lines to compute now, over all images */
} mlpk_band;

/* `begin` and `end` are in MLPK_PARTS. */
static inline mlpk_strip mlpk_strips(int64_t images, int64_t lines, ptrdiff_t height, ptrdiff_t fill,
                                     int64_t begin, int64_t end) {
  const mlpk_strip strip = {(ptrdiff_t)lines,
                            height,
                            (fill + height - 1) / height * height,
                            (ptrdiff_t)(images * lines * begin / MLPK_PARTS),
                            (ptrdiff_t)(images * lines * end / MLPK_PARTS),
                            0,
                            0,
                            0,
                            0,
                            0};
  return strip;
}

MLPK_OUT_OF_LINE int mlpk_next_strip(mlpk_strip* strip) {
  if (strip->to == strip->last) {
    if (strip->next == strip->end) return 0;
    strip->image = strip->next / strip->lines;
    strip->first = strip->next % strip->lines;
    strip->last = strip->first + strip->end - strip->next;
    if (strip->last > strip->lines) strip->last = strip->lines;
    strip->next += strip->last - strip->first;
    strip->to = strip->first - strip->ahead;
  }
  strip->from = strip->to;
  strip->to = strip->last - strip->from < strip->height ? strip->last : strip->from + strip->height;
  return 1;
}

MLPK_OUT_OF_LINE void mlpk_advance(mlpk_band* band, const mlpk_strip* strip) {
  const ptrdiff_t top = strip->image * band->lines;
  const ptrdiff_t from = band->pace * strip->from + band->lead;
  const ptrdiff_t to = band->pace * strip->to + band->lead;
  ptrdiff_t wanted = band->pace * strip->first + band->back;
  if (wanted < 0) wanted = 0;
  band->begin = top + (from < wanted ? wanted : from);
  band->end = top + (to < band->lines ? to : band->lines);
  /* The address may lie outside the workspace, so it is worked out as a number. */
  band->origin = (uint8_t*)((uintptr_t)band->data - /* NOLINT(performance-no-int-to-ptr) */
                            (uintptr_t)((top + from - band->halo) * band->line_bytes));
  if (band->halo > 0 && from > wanted)
    MLPK_MOVE(band->data, band->data + band->pace * strip->height * band->line_bytes,
              (size_t)(band->halo * band->line_bytes));
}

MLPK_OUT_OF_LINE int mlpk_run_lines(const mlpk_frame* frame, uint8_t* scratch, uint32_t step,
                                    mlpk_kernel* kernel, const mlpk_band* band,
                                    const void* const* arguments) {
  if (band->begin >= band->end) return MLPK_OK;
  mlpk_mark(frame, step, 0);
  const int status = kernel(arguments, frame->dims, scratch, band->begin, band->end);
  mlpk_mark(frame, step, 1);
  return status;
}

/* `strips` is a kernel whose only argument is the frame. The profile hook is for the calling thread, so with
   one the strips are not shared. */
MLPK_OUT_OF_LINE int mlpk_run_strips(const mlpk_frame* frame, int64_t scratch_bytes, mlpk_kernel* strips,
                                     int64_t work) {
  const void* const arguments[] = {frame};
  if (mlpk_is_stopped(frame)) return MLPK_ERROR_STOPPED;
  if (frame->options->profile) return strips(arguments, frame->dims, frame->scratch, 0, MLPK_PARTS);
  return mlpk_run(frame, scratch_bytes, 0, strips, work, arguments);
}

/* As MLPK_RUN, on a band's new lines. */
#define MLPK_RUN_LINES(step, kernel, band, ...)                                                   \
  do {                                                                                            \
    const void* const arguments[] = {__VA_ARGS__};                                                \
    MLPK_FENCE();                                                                                 \
    const int status = mlpk_run_lines(frame, scratch, step, kernels[kernel], &(band), arguments); \
    MLPK_FENCE();                                                                                 \
    if (status != MLPK_OK) return status;                                                         \
  } while (0)

#endif
