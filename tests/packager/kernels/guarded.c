/* guarded VARIANT THREADS DIMENSION... calls the one function of the package `model` twice, on the files
   in_0, in_1..., and writes out_0, out_1... Every piece of memory that the package is given has exactly its
   advertised size and ends at a page that cannot be touched. Inputs and weights cannot be written. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mlpk/abi.h"

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

enum { MOST_PORTS = 16, MOST_RANK = 8, FILLER = 0xff }; /* as a float, the filler is a NaN */

const mlpk_module* model_query(uint32_t abi_version);
__attribute__((weak)) void __asan_poison_memory_region(const volatile void* start, size_t bytes);

typedef struct {
  mlpk_value values[MOST_PORTS];
  mlpk_tensor tensors[MOST_PORTS];
  int64_t shapes[MOST_PORTS][MOST_RANK];
} Ports;

static size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

/* The bytes of the file, or else the filler. What alignment leaves over on either side is poisoned. */
static void* guarded(size_t bytes, size_t alignment, const char* file) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), room = round_up(bytes, page);
  char* base = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(base != MAP_FAILED);
  char *first = base + page, *last = first + room, *data = last - round_up(bytes, alignment);
  CHECK(mprotect(first, room, PROT_READ | PROT_WRITE) == 0);
  memset(first, FILLER, room);
  if (file) {
    FILE* stream = fopen(file, "rb");
    CHECK(stream && fread(data, 1, bytes, stream) == bytes && fgetc(stream) == EOF && fclose(stream) == 0);
    CHECK(mprotect(first, room, PROT_READ) == 0);
  }
  if (__asan_poison_memory_region) {
    __asan_poison_memory_region(first, (size_t)(data - first));
    __asan_poison_memory_region(data + bytes, (size_t)(last - data) - bytes);
  }
  return data;
}

static size_t element_bytes(const mlpk_tensor* tensor) { return (tensor->dtype.bits + 7u) / 8; }

static size_t tensor_bytes(const mlpk_tensor* tensor) {
  size_t bytes = element_bytes(tensor);
  for (int32_t axis = 0; axis < tensor->ndim; ++axis) bytes *= (size_t)tensor->shape[axis];
  return bytes;
}

static void describe(Ports* all, const mlpk_port* ports, uint32_t count) {
  CHECK(count <= MOST_PORTS);
  for (uint32_t i = 0; i < count; ++i) {
    CHECK(ports[i].rank <= MOST_RANK);
    for (int32_t axis = 0; axis < ports[i].rank; ++axis) all->shapes[i][axis] = ports[i].shape[axis];
    all->tensors[i] = (mlpk_tensor){NULL, MLPK_DEVICE_CPU, 0, ports[i].rank, ports[i].dtype, all->shapes[i]};
    all->values[i] = (mlpk_value){MLPK_VALUE_TENSOR, &all->tensors[i]};
  }
}

/* Three ranges, the first with the last thread's scratch, which is at the workspace's end. */
static void in_turns(void* pool, mlpk_task task, void* argument, int64_t count) {
  const uint32_t last = *(const uint32_t*)pool - 1;
  const int64_t cuts[] = {0, count / 3, count / 2, count};
  for (int i = 0; i < 3; ++i) {
    if (cuts[i] < cuts[i + 1]) task(argument, cuts[i], cuts[i + 1], i == 1 ? 0 : last);
  }
}

int main(int argc, char** argv) {
  static Ports in, out;
  char name[32];
  const mlpk_module* module = model_query(MLPK_ABI_VERSION);
  const mlpk_function* function = module->functions[0];
  CHECK(argc == 3 + (int)function->dimension_count);

  uint32_t threads = (uint32_t)atoi(argv[2]);
  mlpk_options options = {.threads = threads, .variant = argv[1]};
  if (threads > 1) options.parallel_for = in_turns, options.pool = &threads;
  options.weights = guarded(module->weights_bytes, module->alignment, "weights");
  const size_t bytes = module->workspace_bytes + (threads - 1) * module->scratch_bytes;
  void* instance = guarded(module->instance_bytes, sizeof(int64_t), NULL);
  const int status = module->init(instance, guarded(bytes, module->alignment, NULL), bytes, &options);
  if (status == MLPK_ERROR_CPU) return status;
  CHECK(status == MLPK_OK);

  describe(&in, function->inputs, function->input_count);
  for (uint32_t i = 0; i < function->input_count; ++i) {
    for (int64_t* extent = in.shapes[i]; extent < in.shapes[i] + in.tensors[i].ndim; ++extent) {
      if (*extent < 0) *extent = atoi(argv[3 + (-1 - *extent)]);
    }
    snprintf(name, sizeof name, "in_%u", i);
    in.tensors[i].data = guarded(tensor_bytes(&in.tensors[i]), element_bytes(&in.tensors[i]), name);
  }

  /* The second call finds what the first one left in the workspace. */
  for (int call = 0; call < 2; ++call) {
    module->reset(instance);
    describe(&out, function->outputs, function->output_count);
    CHECK(!function->output_shapes(instance, in.values, function->input_count, out.values,
                                   function->output_count));
    for (mlpk_tensor* tensor = out.tensors; tensor < out.tensors + function->output_count; ++tensor) {
      tensor->data = guarded(tensor_bytes(tensor), element_bytes(tensor), NULL);
    }
    CHECK(!function->call(instance, in.values, function->input_count, out.values, function->output_count));
    for (uint32_t i = 0; i < function->output_count; ++i) {
      snprintf(name, sizeof name, "out_%u", i);
      FILE* stream = fopen(name, call ? "ab" : "wb");
      const size_t size = tensor_bytes(&out.tensors[i]);
      CHECK(stream && fwrite(out.tensors[i].data, 1, size, stream) == size && fclose(stream) == 0);
    }
  }
  return 0;
}
