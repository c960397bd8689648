/* How the weights describe a quantised layer to the shared routines of mlpk_quantized_shared.h.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_QUANTIZED_LAYER_H
#define MLPK_QUANTIZED_LAYER_H

#include <stdint.h>

/* Pixels are computed this many at a time. Their sums wait as sums[MLPK_QPIXELS * channel + pixel]. */
#define MLPK_QPIXELS 3

/* Each two filters are stored as their two 32-bit biases, and then their bytes in turns. The depth is padded
   to a multiple of this. */
#define MLPK_QSTEP 8
#define MLPK_QBIAS_BYTES 8

/* Filters of 4-bit weights are unpacked this many at a time. */
#define MLPK_QUNPACKED 8

/* A single pixel is widened this many bytes at a time. */
#define MLPK_QPIECE 256

/* Each group of a depthwise layer's channels is stored as its 32-bit biases, and then its 16-bit weights as
   [taps / 2][MLPK_QGROUP][2]. */
#define MLPK_QGROUP 4

/* One channel's scale. Each finishing routine says how it reads this. */
typedef struct mlpk_qfactor {
  int32_t mantissa;
  int32_t extra;
  int32_t shift;
} mlpk_qfactor;

typedef struct mlpk_qrange {
  int32_t zero, low, high;
} mlpk_qrange;

typedef struct mlpk_qaxis {
  int32_t input, output, taps, stride, dilation, before;
} mlpk_qaxis;

typedef struct mlpk_qlayer {
  mlpk_qaxis y, x;
  int32_t channels, filters;
  int32_t depth;        /* of a filter, with its padding */
  int32_t fill;         /* the input byte that stands for 0 */
  int32_t flip;         /* XORed with an input byte to make it signed */
  int32_t direct;       /* whether a pixel's input bytes are a row as they lie */
  int32_t factor_step;  /* 1 for a factor for each channel, or 0 */
  int32_t output_bytes; /* of an element */
  mlpk_qrange range;
} mlpk_qlayer;

/* The factors are those of the two operands and of the result. */
typedef struct mlpk_qsum {
  mlpk_qfactor factors[3];
  int32_t zeros[2]; /* of the operands, once they are signed */
  int32_t flip;
  mlpk_qrange range;
} mlpk_qsum;

#endif
