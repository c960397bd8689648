/* All that a package needs of a C library. Firmware that has one leaves this file out.
   SPDX-License-Identifier: 0BSD */
#include <stddef.h>
#include <stdint.h>

typedef uint32_t word __attribute__((may_alias));

void* memcpy(void* to, const void* from, size_t bytes) {
  size_t i = 0;
  if (((uintptr_t)to | (uintptr_t)from) % 4 == 0) {
    for (; i + 4 <= bytes; i += 4) *(word*)((char*)to + i) = *(const word*)((const char*)from + i);
  }
  for (; i < bytes; ++i) ((char*)to)[i] = ((const char*)from)[i];
  return to;
}

void* memmove(void* to, const void* from, size_t bytes) {
  if ((uintptr_t)to <= (uintptr_t)from) return memcpy(to, from, bytes);
  while (bytes-- > 0) ((char*)to)[bytes] = ((const char*)from)[bytes];
  return to;
}

void* memset(void* to, int value, size_t bytes) {
  size_t i = 0;
  if ((uintptr_t)to % 4 == 0) {
    for (; i + 4 <= bytes; i += 4) *(word*)((char*)to + i) = (uint8_t)value * 0x01010101u;
  }
  for (; i < bytes; ++i) ((char*)to)[i] = (char)value;
  return to;
}
