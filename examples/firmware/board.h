/* What main.c needs of a board. For another one, write these and change the addresses in firmware.ld.
   SPDX-License-Identifier: 0BSD */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define BOARD_HERTZ 25000000

/* These two wait. */
void board_send(uint8_t byte);
uint8_t board_receive(void);

uint64_t board_ticks(void);

int main(void);

#endif
