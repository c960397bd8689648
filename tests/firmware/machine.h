/* What a test firmware needs of QEMU's Cortex-M and RISC-V boards. */
#ifndef TESTS_FIRMWARE_MACHINE_H
#define TESTS_FIRMWARE_MACHINE_H

#include <stddef.h>
#include <stdint.h>

/* The host's files input.bin and output.bin, through semihosting. read_input gives 0 at the end. */
int read_input(void* data, size_t bytes);
void write_output(const void* data, size_t bytes);

/* SysTick's ticks, or RISC-V's retired instructions. */
uint64_t ticks(void);

/* Marks the stack below the caller's frame, and then tells how much of it has been written. */
void paint_stack(void);
uint64_t stack_used(void);

/* Its result is QEMU's exit status. A fault gives 99. */
int main(void);

#endif
