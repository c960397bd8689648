/* Arithmetic on single elements wherever a C operator is missing or leaves a case undefined. Every function
   is defined for all operands, and none needs a C library.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_SCALAR_H
#define MLPK_SCALAR_H

#include "mlpk_float.h"
#include "mlpk_integer.h"
#include "mlpk_minifloat.h"
#include "mlpk_scalar_math.h"

#endif
