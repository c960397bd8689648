/* Arm's MPS2 board with the AN386 image, a Cortex-M4: start-up, the first UART, and SysTick as a clock.
   SPDX-License-Identifier: 0BSD */
#include "board.h"

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVIDER REGISTER(0x40004010)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)
#define RESET_CONTROL REGISTER(0xe000ed0c)
#define COPROCESSOR_ACCESS REGISTER(0xe000ed88)

enum { UART_SEND = 1, UART_RECEIVE = 2, BAUD = 115200, SYSTICK_PERIOD = 1 << 24 };

/* From firmware.ld. */
extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

static volatile uint32_t periods;

void board_send(uint8_t byte) {
  while (UART_STATE & UART_SEND) {
  }
  UART_DATA = byte;
}

uint8_t board_receive(void) {
  while (!(UART_STATE & UART_RECEIVE)) {
  }
  return (uint8_t)UART_DATA;
}

uint64_t board_ticks(void) {
  uint32_t whole;
  uint32_t left;
  do {
    whole = periods;
    left = SYSTICK_VALUE;
  } while (whole != periods || left == 0);
  return (uint64_t)whole * SYSTICK_PERIOD + (SYSTICK_PERIOD - left);
}

static void on_systick(void) { ++periods; }

/* The host sees the restart, and says so. */
static void on_fault(void) {
  RESET_CONTROL = 0x05fa0004;
  for (;;) {
  }
}

void on_reset(void) {
  const uint32_t* image = data_image;
  for (uint32_t* word = data_start; word < data_end; ++word) *word = *image++;
  for (uint32_t* word = bss_start; word < bss_end; ++word) *word = 0;

  COPROCESSOR_ACCESS |= 0xfu << 20; /* the floating-point unit */
  __asm__ volatile("dsb\nisb" ::: "memory");
  UART_DIVIDER = BOARD_HERTZ / BAUD;
  UART_CONTROL = UART_SEND | UART_RECEIVE;
  SYSTICK_RELOAD = SYSTICK_PERIOD - 1;
  SYSTICK_VALUE = 0;
  SYSTICK_CONTROL = 7; /* on, with its interrupt, at the processor's rate */

  main();
  on_fault();
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t* stack;
  void (*handlers[15])(void);
} vectors = {stack_top, {on_reset, on_fault, on_fault, on_fault, on_fault, on_fault, [14] = on_systick}};
