/* The loader: opens a package or a stand-alone libNAME.so, lists its functions, and calls them by name.

   A function that returns int gives an mlpk_status, and after a failure mlpk_last_error has the full message.
   A package may be used from any number of threads, and a runner from one at a time. Wherever a function is
   named, null stands for the only function of a package that has just one. */
#ifndef MLPK_LOADER_H
#define MLPK_LOADER_H

#include "mlpk/abi.h"
#include "mlpk/registry.h"

#if defined(__GNUC__)
#define MLPK_API __attribute__((visibility("default")))
#else
#define MLPK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* mlpk-schema begin c loader */
/* clang-format off */

/* An open package. */
typedef struct mlpk_package mlpk_package;

/* An instance of a package with its workspace, state and threads. */
typedef struct mlpk_runner mlpk_runner;

/* Bits of mlpk_open_options.flags. */
enum mlpk_open_flag {
  /* Map the file and skip the weights' digest. The file must then not be written to. */
  MLPK_OPEN_TRUST_WEIGHTS = 1,
  MLPK_OPEN_LIST_ONLY = 2      /* Check only the manifest. Such a package makes no runners. */
};

/* How to open a package. All zeros means the defaults. */
typedef struct mlpk_open_options {
  uint32_t flags;         /* mlpk_open_flag bits. */
  const char* name;       /* Which package, in a shared library that holds several. Null: the only one. */
  /* The PEM text of one or more Ed25519 public keys. The package must then be signed by one of them, or
     opening it gives MLPK_ERROR_PACKAGE. Not with MLPK_OPEN_TRUST_WEIGHTS. Null: any package. */
  const char* public_key;
  void* reserved[5];      /* Null. */
} mlpk_open_options;

/* The message of this thread's last failure, valid until its next one. */
MLPK_API const char* mlpk_last_error(void);

/* Reads a file into memory and checks its digests, without running any of its code. What happens to the
   file afterwards does not matter. options may be null. */
MLPK_API int mlpk_open(const char* path, const mlpk_open_options* options, mlpk_package** package);

/* The same for bytes in memory, which must stay as they are until the package and its runners are gone. */
MLPK_API int mlpk_open_memory(
    const void* data,
    size_t size,
    const mlpk_open_options* options,
    mlpk_package** package);

/* Gives up a package, which may be null. Its runners stay usable. */
MLPK_API void mlpk_close(mlpk_package* package);

/* The package's name. */
MLPK_API const char* mlpk_package_name(const mlpk_package* package);

/* The manifest as JSON. For a shared library it is the part that the library itself holds. */
MLPK_API const char* mlpk_package_manifest(const mlpk_package* package);

/* The whole package as it was checked, and its size. It is valid until the package is closed. */
MLPK_API const void* mlpk_package_bytes(const mlpk_package* package, size_t* size);

/* The number of public functions. */
MLPK_API size_t mlpk_package_function_count(const mlpk_package* package);

/* A function's description, with null in place of its code; or null past the last one. */
MLPK_API const mlpk_function* mlpk_package_function(const mlpk_package* package, size_t index);

/* Finds a function's description. The message for a wrong name has suggestions. */
MLPK_API int mlpk_package_find_function(
    const mlpk_package* package,
    const char* name,
    const mlpk_function** function);

/* Finds an input's position. The message for a wrong name has suggestions. */
MLPK_API int mlpk_function_find_input(const mlpk_function* function, const char* name, size_t* index);

/* Finds an output's position. The message for a wrong name has suggestions. */
MLPK_API int mlpk_function_find_output(const mlpk_function* function, const char* name, size_t* index);

/* Checks the CPU, loads the package's code on first use, and sets up an instance. options may be null.
   With several threads and no parallel_for, the runner starts a pool of its own. */
MLPK_API int mlpk_runner_create(
    const mlpk_package* package,
    const mlpk_options* options,
    mlpk_runner** runner);

/* Frees a runner, which may be null. */
MLPK_API void mlpk_runner_destroy(mlpk_runner* runner);

/* Clears the state of all functions. */
MLPK_API void mlpk_runner_reset(mlpk_runner* runner);

/* The name of the instruction-set variant in use. */
MLPK_API const char* mlpk_runner_variant(const mlpk_runner* runner);

/* Sets the dtype and extents that the next call on these inputs needs of its outputs. Each output comes
   with its ndim and room for that many extents. No tensor's data is used. */
MLPK_API int mlpk_runner_output_shapes(
    mlpk_runner* runner,
    const char* function,
    const mlpk_value* inputs,
    size_t input_count,
    const mlpk_value* outputs,
    size_t output_count);

/* Calls a function by the packed convention. A call that succeeds allocates nothing. */
MLPK_API int mlpk_runner_call(
    mlpk_runner* runner,
    const char* function,
    const mlpk_value* inputs,
    size_t input_count,
    const mlpk_value* outputs,
    size_t output_count);

/* Describes the packages that were linked into a static library, shared library or program of any target,
   without running it, as JSON with `functions` and `packages`. The caller releases the result with
   mlpk_bytes_release. */
MLPK_API int mlpk_describe_file(const char* path, mlpk_bytes* json);

/* The size or offset that the other languages assume, with 32-bit and with 64-bit pointers. Machines whose
   pointers have another width, or that do not align int64_t to 8, are left unchecked. */
#ifndef MLPK_ASSERT_LAYOUT
struct mlpk_layout_probe {
  char narrow;
  int64_t wide;
};
#define MLPK_ASSERT_LAYOUT(name, actual, bits32, bits64)                             \
  typedef char name[sizeof(struct mlpk_layout_probe) != 16 || sizeof(void*) < 4 ||   \
                    sizeof(void*) > 8 || (actual) == (sizeof(void*) == 4 ? (bits32) : (bits64)) ? 1 : -1]
#define MLPK_ASSERT_SIZE(type, bits32, bits64) \
  MLPK_ASSERT_LAYOUT(mlpk_size_of_##type, sizeof(type), bits32, bits64)
#define MLPK_ASSERT_OFFSET(type, field, bits32, bits64) \
  MLPK_ASSERT_LAYOUT(mlpk_offset_of_##field##_in_##type, offsetof(type, field), bits32, bits64)
#endif

MLPK_ASSERT_SIZE(mlpk_open_options, 32, 64);
MLPK_ASSERT_OFFSET(mlpk_open_options, flags, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_open_options, name, 4, 8);
MLPK_ASSERT_OFFSET(mlpk_open_options, public_key, 8, 16);
MLPK_ASSERT_OFFSET(mlpk_open_options, reserved, 12, 24);

/* clang-format on */
/* mlpk-schema end */

#ifdef __cplusplus
}
#endif

#endif
