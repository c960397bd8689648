/* The timed loops of the benchmark. Python sets each engine up through the engine's own C API and prepares
   the arguments of its calls; between the two readings of the clock, only this file and the engine run. */
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* An engine's entry point with its arguments. Integers are held as pointers. */
typedef struct bench_call {
  void (*function)(void);
  void* arguments[8];
} bench_call;

/* Makes one call, and gives nonzero if it failed. */
typedef int (*bench_adapter)(const bench_call* call);

/* mlpk_runner_call */
int bench_mlpack(const bench_call* call) {
  typedef int (*entry)(void*, void*, void*, size_t, void*, size_t);
  void* const* a = call->arguments;
  return ((entry)call->function)(a[0], a[1], a[2], (size_t)a[3], a[4], (size_t)a[5]);
}

/* OrtApi::Run */
int bench_onnxruntime(const bench_call* call) {
  typedef void* (*entry)(void*, void*, void*, void*, size_t, void*, size_t, void*);
  void* const* a = call->arguments;
  return ((entry)call->function)(a[0], a[1], a[2], a[3], (size_t)a[4], a[5], (size_t)a[6], a[7]) != NULL;
}

/* ov_infer_request_infer */
int bench_openvino(const bench_call* call) {
  typedef int (*entry)(void*);
  return ((entry)call->function)(call->arguments[0]);
}

static double now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The seconds that `count` calls take, going round the ring from `first`. Negative if one fails. */
double bench_time(bench_adapter adapter, const bench_call* ring, size_t ring_size, size_t first, size_t count,
                  clockid_t clock) {
  size_t next = first;
  const double start = now(clock);
  for (size_t i = 0; i < count; ++i) {
    if (adapter(&ring[next]) != 0) return -1;
    if (++next == ring_size) next = 0;
  }
  return now(clock) - start;
}

/* Enough independent chains to hide the latency of two multiply-add units, and few enough for 16 registers.
 */
enum { CHAINS = 12, STEPS = 200000 };

/* Defines a function that gives the floating-point operations a second of multiply-adds on registers. */
#define DEFINE_PEAK(name, lanes, features)                                                               \
  __attribute__((features)) double name(clockid_t clock) {                                               \
    typedef float vector __attribute__((vector_size((lanes) * sizeof(float))));                          \
    volatile vector opaque = {0};                                                                        \
    const vector factor = opaque + 0.5F;                                                                 \
    const vector addend = opaque + 1.0F;                                                                 \
    vector sums[CHAINS];                                                                                 \
    const double start = now(clock);                                                                     \
    for (int i = 0; i < CHAINS; ++i) sums[i] = opaque;                                                   \
    for (int step = 0; step < STEPS; ++step) {                                                           \
      _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; ++i) { sums[i] = sums[i] * factor + addend; } \
    }                                                                                                    \
    for (int i = 0; i < CHAINS; ++i) opaque = sums[i];                                                   \
    return 2.0 * (lanes) * CHAINS * STEPS / (now(clock) - start);                                        \
  }

/* They are named for the variants whose registers they use. */
DEFINE_PEAK(bench_peak_baseline, 4, )
#if defined(__x86_64__)
DEFINE_PEAK(bench_peak_avx2, 8, target("avx2,fma"))
DEFINE_PEAK(bench_peak_avx512, 16, target("avx512f"))
#endif

/* Reads a byte of each cache line, `passes` times, as fast as memory gives them. */
uint8_t bench_read(const volatile uint8_t* bytes, size_t count, int passes) {
  enum { LINE = 64, AHEAD = 4096 };
  uint8_t all = 0;
  for (int pass = 0; pass < passes; ++pass) {
    for (size_t i = 0; i < count; i += LINE) {
      if (i + AHEAD < count) __builtin_prefetch((const void*)(bytes + i + AHEAD));
      all |= bytes[i];
    }
  }
  return all;
}
