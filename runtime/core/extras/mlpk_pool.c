/* SPDX-License-Identifier: 0BSD

   A job is cut into chunks, and each thread is dealt an equal run of them: its share. A thread takes from
   the front of its own share and then from the back of the others', half of what is left each time. So a
   thread gets the same items call after call and finds their weights in its cache, while one that is slow or
   asleep delays nothing: the caller waits for chunks, never for threads.

   A thread reads the job only while it holds a chunk that it has not reported, and the job is not replaced
   until all are reported. That is all that keeps a late worker from mixing up two jobs.

   Kernels follow one another within microseconds and waking a thread takes tens of them, so an idle worker
   spins for a while before it sleeps. */
#if !defined(_POSIX_C_SOURCE) && !defined(__APPLE__)
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier): the C library's own switch */
#endif

#include "mlpk_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
  CACHE_LINES = 128, /* two, since neighbouring lines are fetched together */
  CHUNKS_PER_THREAD = 8,
  SPINS_PER_YIELD = 256,
  SPIN_NANOSECONDS = 500000
};

typedef struct __attribute__((aligned(CACHE_LINES))) worker {
  uint64_t share; /* chunks [low 32 bits, high 32 bits) */
  mlpk_pool* pool;
  uint32_t number;
  pthread_t thread;
} worker;

struct mlpk_pool {
  /* The job: `chunks` runs of `chunk_items` items, of which the first `long_chunks` have one more. */
  mlpk_task task;
  void* argument;
  int64_t chunk_items;
  uint32_t long_chunks;
  uint32_t threads;

  uint32_t unfinished __attribute__((aligned(CACHE_LINES)));

  uint32_t sleepers __attribute__((aligned(CACHE_LINES)));
  uint32_t stopping;
  pthread_mutex_t mutex;
  pthread_cond_t wake;

  worker workers[]; /* number 0 is whoever calls mlpk_pool_run */
};

static uint64_t make_share(uint32_t front, uint32_t back) { return (uint64_t)back << 32 | front; }
static uint32_t share_front(uint64_t share) { return (uint32_t)share; }
static uint32_t share_back(uint64_t share) { return (uint32_t)(share >> 32); }

static int has_work(const worker* self) {
  const uint64_t share = __atomic_load_n(&self->share, __ATOMIC_SEQ_CST);
  return share_front(share) != share_back(share);
}

static int is_stopping(const mlpk_pool* pool) {
  return __atomic_load_n(&pool->stopping, __ATOMIC_RELAXED) != 0;
}

static int64_t first_item(const mlpk_pool* pool, uint32_t chunk) {
  return chunk * pool->chunk_items + (chunk < pool->long_chunks ? chunk : pool->long_chunks);
}

/* Runs what is left of one share on thread `self`, and returns how many chunks that was. */
static uint32_t drain(worker* owner, const worker* self) {
  const mlpk_pool* pool = self->pool;
  uint32_t done = 0;
  uint64_t share = __atomic_load_n(&owner->share, __ATOMIC_RELAXED);
  while (share_front(share) != share_back(share)) {
    const uint32_t front = share_front(share);
    const uint32_t back = share_back(share);
    const uint32_t taken = (back - front + 1) / 2;
    const uint32_t first = owner == self ? front : back - taken;
    const uint64_t rest = owner == self ? make_share(front + taken, back) : make_share(front, first);
    if (!__atomic_compare_exchange_n(&owner->share, &share, rest, 1, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
      continue;
    pool->task(pool->argument, first_item(pool, first), first_item(pool, first + taken), self->number);
    done += taken;
    share = __atomic_load_n(&owner->share, __ATOMIC_RELAXED);
  }
  return done;
}

static void work(const worker* self) {
  mlpk_pool* pool = self->pool;
  uint32_t done = 0;
  for (uint32_t i = 0; i < pool->threads; ++i) {
    done += drain(&pool->workers[(self->number + i) % pool->threads], self);
  }
  if (done > 0) __atomic_fetch_sub(&pool->unfinished, done, __ATOMIC_RELEASE);
}

/* One turn of a waiting loop. Yielding now and then lets a machine with too few cores get on. */
static void spin(uint32_t turn) {
  if (turn % SPINS_PER_YIELD == 0) {
    sched_yield();
    return;
  }
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int spin_for_work(const worker* self) {
  const int64_t deadline = nanoseconds() + SPIN_NANOSECONDS;
  for (uint32_t turn = 1; !has_work(self); ++turn) {
    if (turn % SPINS_PER_YIELD == 0 && (is_stopping(self->pool) || nanoseconds() > deadline)) return 0;
    spin(turn);
  }
  return 1;
}

/* Any job ends the sleep, even one that is over by then, so that the worker is spinning for the next. */
static void sleep_once(const worker* self) {
  mlpk_pool* pool = self->pool;
  pthread_mutex_lock(&pool->mutex);
  __atomic_fetch_add(&pool->sleepers, 1, __ATOMIC_SEQ_CST);
  if (!has_work(self) && !is_stopping(pool)) pthread_cond_wait(&pool->wake, &pool->mutex);
  pthread_mutex_unlock(&pool->mutex);
}

static void wake_all(mlpk_pool* pool) {
  pthread_mutex_lock(&pool->mutex);
  __atomic_store_n(&pool->sleepers, 0, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&pool->mutex);
  pthread_cond_broadcast(&pool->wake);
}

static void* run_worker(void* argument) {
  const worker* self = (const worker*)argument;
  while (!is_stopping(self->pool)) {
    if (spin_for_work(self)) {
      work(self);
    } else {
      sleep_once(self);
    }
  }
  return NULL;
}

void mlpk_pool_run(void* opaque, mlpk_task task, void* argument, int64_t count) {
  mlpk_pool* pool = (mlpk_pool*)opaque;
  if (count <= 0) return;
  if (!pool || pool->threads == 1 || count == 1) {
    task(argument, 0, count, 0);
    return;
  }

  const uint32_t most = pool->threads * CHUNKS_PER_THREAD;
  const uint32_t chunks = count < most ? (uint32_t)count : most;
  pool->task = task;
  pool->argument = argument;
  pool->chunk_items = count / chunks;
  pool->long_chunks = (uint32_t)(count % chunks);
  __atomic_store_n(&pool->unfinished, chunks, __ATOMIC_RELAXED);
  for (uint32_t i = 0; i < pool->threads; ++i) {
    const uint32_t front = (i * chunks + pool->threads - 1) / pool->threads;
    const uint32_t back = ((i + 1) * chunks + pool->threads - 1) / pool->threads;
    __atomic_store_n(&pool->workers[i].share, make_share(front, back), __ATOMIC_RELEASE);
  }
  /* A worker that falls asleep just now may be missed. It is counted, so the next job wakes it. */
  if (__atomic_load_n(&pool->sleepers, __ATOMIC_RELAXED) > 0) wake_all(pool);

  work(&pool->workers[0]);
  for (uint32_t turn = 1; __atomic_load_n(&pool->unfinished, __ATOMIC_ACQUIRE) > 0; ++turn) spin(turn);
}

/* Ends workers [1, started) and frees the pool. */
static void stop(mlpk_pool* pool, uint32_t started) {
  __atomic_store_n(&pool->stopping, 1, __ATOMIC_RELAXED);
  wake_all(pool);
  for (uint32_t i = 1; i < started; ++i) pthread_join(pool->workers[i].thread, NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->mutex);
  free(pool);
}

/* Returns how many threads there are then, the caller included. Workers take none of the program's signals.
 */
static uint32_t start_workers(mlpk_pool* pool) {
  sigset_t all;
  sigset_t old;
  uint32_t started = 1;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  sigdelset(&all, SIGBUS);
  sigdelset(&all, SIGILL);
  sigdelset(&all, SIGFPE);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  for (; started < pool->threads; ++started) {
    worker* next = &pool->workers[started];
    if (pthread_create(&next->thread, NULL, run_worker, next) != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &old, NULL);
  return started;
}

mlpk_pool* mlpk_pool_create(uint32_t threads) {
  const size_t bytes = sizeof(mlpk_pool) + threads * sizeof(worker);
  void* memory = NULL;
  if (threads == 0 || threads > MLPK_POOL_MAX_THREADS) return NULL;
  if (posix_memalign(&memory, CACHE_LINES, bytes) != 0) return NULL;

  mlpk_pool* pool = (mlpk_pool*)memset(memory, 0, bytes);
  pool->threads = threads;
  pthread_mutex_init(&pool->mutex, NULL);
  pthread_cond_init(&pool->wake, NULL);
  for (uint32_t i = 0; i < threads; ++i) {
    pool->workers[i].pool = pool;
    pool->workers[i].number = i;
  }

  const uint32_t started = start_workers(pool);
  if (started == threads) return pool;
  stop(pool, started);
  return NULL;
}

void mlpk_pool_destroy(mlpk_pool* pool) {
  if (pool) stop(pool, pool->threads);
}
