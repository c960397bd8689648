/* The weights, as little-endian bytes. The packaged library holds the same.
   SPDX-License-Identifier: 0BSD */
#include <stdint.h>

/* The other members align the bytes under any compiler. */
union @SYMBOL@ {
  uint8_t bytes[@SIZE@];
  int64_t integer;
  double real;
};

extern const union @SYMBOL@ @SYMBOL@;
#if defined(__GNUC__)
__attribute__((aligned(@ALIGNMENT@)@SECTION@))
#endif
const union @SYMBOL@ @SYMBOL@ = {{@VALUES@
}};
