/* machine.h for Linux, on the standard streams, and for run_wasm.js. No C library. */
#include "machine.h"

#if defined(__x86_64__)
enum { READ = 0, WRITE = 1, EXIT = 60 };
#elif defined(__arm__)
enum { READ = 3, WRITE = 4, EXIT = 1 };
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}
#else
enum { READ = 63, WRITE = 64, EXIT = 93 };
#endif

#if defined(__wasm__)
__attribute__((import_name("call"))) long call(long number, long a, long b, long c);
#else
static long call(long number, long a, long b, long c) {
#if defined(__aarch64__)
  register long r0 __asm__("x0") = a, r1 __asm__("x1") = b, r2 __asm__("x2") = c, n __asm__("x8") = number;
  __asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r2), "r"(n) : "memory");
#elif defined(__arm__)
  register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c, n __asm__("r7") = number;
  __asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r2), "r"(n) : "memory");
#elif defined(__x86_64__)
  long r0 = number;
  __asm__ volatile("syscall" : "+a"(r0) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
#else
  register long r0 __asm__("a0") = a, r1 __asm__("a1") = b, r2 __asm__("a2") = c, n __asm__("a7") = number;
  __asm__ volatile("ecall" : "+r"(r0) : "r"(r1), "r"(r2), "r"(n) : "memory");
#endif
  return r0;
}
#endif

int read_input(void* data, size_t bytes) { return call(READ, 0, (long)data, (long)bytes) == (long)bytes; }
void write_output(const void* data, size_t bytes) { call(WRITE, 1, (long)data, (long)bytes); }
uint64_t ticks(void) { return 0; }
void paint_stack(void) {}
uint64_t stack_used(void) { return 0; }

/* Every feature: QEMU's default CPU has them all. */
unsigned long getauxval(unsigned long type) { return type == 16 ? ~0ul : 0; }

#if defined(__x86_64__)
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
  call(EXIT, main(), 0, 0);
}
