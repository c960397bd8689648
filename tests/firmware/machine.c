/* Start-up copies nothing: the linker script refuses initialised variables, and QEMU's RAM starts as zeros.
 */
#include "machine.h"

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x20, FAULT_STATUS = 99 };
#define PAINT 0xa5c3e187u

extern uint32_t stack_bottom[], stack_top[];
static uint32_t* painted_from;
static uintptr_t input, output;

static uintptr_t semihost(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c) {
  const uintptr_t block[] = {a, b, c};
#if defined(__riscv)
  register uintptr_t result __asm__("a0") = operation;
  register const uintptr_t* argument __asm__("a1") = block;
  __asm__ volatile(
      ".balign 16\n.option push\n.option norvc\n"
      "slli x0, x0, 0x1f\nebreak\nsrai x0, x0, 7\n.option pop"
      : "+r"(result)
      : "r"(argument)
      : "memory");
#else
  register uintptr_t result __asm__("r0") = operation;
  register const uintptr_t* argument __asm__("r1") = block;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(argument) : "memory");
#endif
  return result;
}

int read_input(void* data, size_t bytes) { return semihost(READ, input, (uintptr_t)data, bytes) == 0; }
void write_output(const void* data, size_t bytes) { semihost(WRITE, output, (uintptr_t)data, bytes); }

static void finish(int status) { semihost(EXIT, 0x20026, (uintptr_t)status, 0); }
__attribute__((aligned(4), used)) static void fault(void) { finish(FAULT_STATUS); }

__attribute__((used)) static void run(void) {
  input = semihost(OPEN, (uintptr_t)"input.bin", 1, 9);
  output = semihost(OPEN, (uintptr_t)"output.bin", 5, 10);
  finish(main());
}

void paint_stack(void) {
  volatile uint32_t here = 0;
  painted_from = (uint32_t*)__builtin_frame_address(0);
  for (volatile uint32_t* word = stack_bottom; (uintptr_t)word < (uintptr_t)&here - 32; ++word) *word = PAINT;
}

uint64_t stack_used(void) {
  const uint32_t* word = stack_bottom;
  while (*word == PAINT) ++word;
  return (uintptr_t)painted_from - (uintptr_t)word;
}

#if defined(__riscv)

/* 0x2000 in mstatus turns the FPU on. */
__asm__(
    ".section .vectors,\"ax\"\n.option arch, +zicsr\n.globl reset\nreset:\n"
    "la sp, stack_top\nla t0, fault\ncsrw mtvec, t0\nli t0, 0x2000\ncsrs mstatus, t0\ntail run\n.text");

uint64_t ticks(void) {
  uint32_t high = 0;
  uint32_t low = 0;
  __asm__ volatile("csrr %0, minstreth\ncsrr %1, minstret" : "=r"(high), "=r"(low));
  return (uint64_t)high << 32 | low;
}

#else

#define SYSTICK ((volatile uint32_t*)0xe000e010) /* control, reload, value */
#define CCR (*(volatile uint32_t*)0xe000ed14)
#define CPACR (*(volatile uint32_t*)0xe000ed88)
#define PERIOD 0x1000000u

static volatile uint32_t periods;
static void count_period(void) { ++periods; }

uint64_t ticks(void) {
  for (;;) {
    const uint32_t before = periods;
    const uint32_t value = SYSTICK[2];
    if (before == periods && value != 0) return (uint64_t)before * PERIOD + (PERIOD - value);
  }
}

void reset(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  CPACR |= 0xfu << 20;
  __asm__ volatile("dsb\nisb" ::: "memory");
#endif
#if !defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_ARCH_6M__)
  CCR |= 1u << 3; /* an unaligned access faults */
#endif
  SYSTICK[1] = PERIOD - 1;
  SYSTICK[2] = 0;
  SYSTICK[0] = 7;
  run();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))stack_top, reset, fault, fault, fault, fault, fault, [15] = count_period};

#endif
