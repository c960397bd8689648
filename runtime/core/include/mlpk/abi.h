/* The binary interface of generated packages: freestanding C99, usable from C++.
   SPDX-License-Identifier: 0BSD

   Nothing here ever changes its meaning, number or position. A struct that the caller fills grows into its
   reserved fields, which are zero until then. A struct that a package fills grows at its end, and its `size`
   says how much of it is there. Statuses and kinds gain new numbers. */
#ifndef MLPK_ABI_H
#define MLPK_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An element of a tensor of strings: where its UTF-8 lies in the function's bytes. */
#define MLPK_SPAN(offset, length) ((int64_t)((uint64_t)(offset) << 32 | (uint32_t)(length)))
#define MLPK_SPAN_OFFSET(span) ((uint32_t)((uint64_t)(span) >> 32))
#define MLPK_SPAN_LENGTH(span) ((uint32_t)(span))

/* mlpk-schema begin c abi */
/* clang-format off */

/* What to pass to NAME_query. */
#define MLPK_ABI_VERSION 1

/* What functions return, as an int. */
enum mlpk_status {
  MLPK_OK = 0,              /* Success. */
  MLPK_ERROR_ARGUMENT = 1,  /* A null pointer, a wrong kind of value, or an option that is not valid. */
  MLPK_ERROR_WORKSPACE = 2, /* The workspace is too small. */
  MLPK_ERROR_ALIGNMENT = 3, /* The workspace, the weights or a tensor is misaligned. */
  MLPK_ERROR_CPU = 4,       /* This CPU lacks instructions that the code needs. */
  MLPK_ERROR_INSTANCE = 5,  /* The instance has not been set up. */
  MLPK_ERROR_COUNT = 6,     /* The number of inputs or outputs is wrong. */
  MLPK_ERROR_DTYPE = 7,     /* A tensor has the wrong element type. */
  MLPK_ERROR_SHAPE = 8,     /* Sizes are wrong or inconsistent. */
  MLPK_ERROR_LAYOUT = 9,    /* A tensor is not dense and row-major in the CPU's memory. */
  MLPK_ERROR_RANGE = 10,    /* A free dimension is outside the range that the package was built for. */
  MLPK_ERROR_INDEX = 11,    /* An index in the data is out of range. */
  MLPK_ERROR_BOUND = 12,    /* A size that depends on the data passed its planned bound. */
  MLPK_ERROR_STATE = 13,    /* Growing state has reached its bound: reset the instance. */
  MLPK_ERROR_NAME = 14,     /* Nothing has that name. */
  MLPK_ERROR_IO = 15,       /* A file cannot be read, or the system refused a request. */
  MLPK_ERROR_PACKAGE = 16,  /* A package is damaged, altered, or of a newer format. */
  MLPK_ERROR_MEMORY = 17,   /* The loader ran out of memory. */
  MLPK_ERROR_INTERNAL = 18, /* A bug in the loader. */
  /* An import is not bound, has another signature, or leads back into an instance that waits for it. */
  MLPK_ERROR_IMPORT = 19,
  MLPK_ERROR_EXTERN = 20,   /* A function in the user's own C reported a failure. */
  MLPK_ERROR_STOPPED = 21,  /* The options' should_stop ended the call. */
  MLPK_ERROR_TEXT = 22,     /* A text is not valid UTF-8. */
  MLPK_ERROR_CONTEXT = 23   /* A text or a conversation has more tokens than the context. */
};

/* The families of element types, numbered as in DLPack. */
enum mlpk_dtype_code {
  MLPK_DTYPE_INT = 0,              /* Signed integer. */
  MLPK_DTYPE_UINT = 1,             /* Unsigned integer. */
  MLPK_DTYPE_FLOAT = 2,            /* IEEE binary float. */
  MLPK_DTYPE_BFLOAT = 4,           /* bfloat16. */
  MLPK_DTYPE_BOOL = 6,             /* One byte that is 0 or 1. */
  MLPK_DTYPE_FLOAT8_E4M3FN = 10,   /* 8-bit float without infinities. */
  MLPK_DTYPE_FLOAT8_E4M3FNUZ = 11, /* The same without negative zero. */
  MLPK_DTYPE_FLOAT8_E5M2 = 12,     /* 8-bit float with five exponent bits. */
  MLPK_DTYPE_FLOAT8_E5M2FNUZ = 13, /* The same without infinities and negative zero. */
  MLPK_DTYPE_FLOAT8_E8M0FNU = 14,  /* 8-bit power of two. */
  MLPK_DTYPE_FLOAT4_E2M1FN = 17    /* 4-bit float. */
};

/* Where a tensor's memory is, numbered as in DLPack. */
enum mlpk_device_type {
  MLPK_DEVICE_CPU = 1 /* Ordinary memory. */
};

/* What an mlpk_value points to. */
enum mlpk_value_kind {
  MLPK_VALUE_TENSOR = 1, /* An mlpk_tensor, or a DLTensor. */
  MLPK_VALUE_BYTES = 2   /* An mlpk_bytes. */
};

/* An element type, laid out as DLDataType. An element of under 8 bits takes a whole byte. */
typedef struct mlpk_dtype {
  uint8_t code;   /* An mlpk_dtype_code. */
  uint8_t bits;   /* The width of one element. */
  uint16_t lanes; /* Always 1. */
} mlpk_dtype;

/* A view of an array, laid out as DLTensor. It owns nothing. */
typedef struct mlpk_tensor {
  void* data;           /* May be null if there are no elements. */
  int32_t device_type;  /* MLPK_DEVICE_CPU. */
  int32_t device_id;    /* Not read. */
  int32_t ndim;         /* The rank. */
  mlpk_dtype dtype;     /* The element type. */
  int64_t* shape;       /* ndim extents. */
  int64_t* strides;     /* In elements. Null, or those of a dense row-major array. */
  uint64_t byte_offset; /* From data to the first element. */
} mlpk_tensor;

/* Gives back the memory of an mlpk_bytes. */
typedef void (*mlpk_free)(void* argument);

/* A string (UTF-8, not terminated) or bytes. The receiver of a result calls mlpk_bytes_release on it. An
   argument is only borrowed for the call. */
typedef struct mlpk_bytes {
  const char* data; /* The first byte. */
  size_t size;      /* The number of bytes. */
  mlpk_free free;   /* Null for constant data. */
  void* argument;   /* What to pass to free. */
} mlpk_bytes;

/* One argument or result of a packed call. */
typedef struct mlpk_value {
  uint32_t kind; /* An mlpk_value_kind. */
  void* pointer; /* The caller's struct of that kind. */
} mlpk_value;

/* The packed convention. The caller owns every struct and every tensor's memory. An output tensor comes
   with the shape of its bound for these inputs; extents that depend on the data are overwritten. */
typedef int (*mlpk_packed)(
    void* instance,
    const mlpk_value* inputs,
    size_t input_count,
    const mlpk_value* outputs,
    size_t output_count);

/* Does items [begin, end) of a kernel, with the scratch memory of the given thread. */
typedef void (*mlpk_task)(void* argument, int64_t begin, int64_t end, uint32_t thread);

/* Calls task on disjoint ranges that cover [0, count), and returns when all are done. Calls that overlap
   in time get different thread numbers, each less than the options' threads. */
typedef void (*mlpk_parallel_for)(void* pool, mlpk_task task, void* argument, int64_t count);

/* Called on the calling thread before (finished is 0) and after (1) each step of a function. */
typedef void (*mlpk_profile)(void* argument, uint32_t step, uint32_t finished);

/* Called on the calling thread before each kernel and each trip of a loop. Any result but 0 ends the call. */
typedef int (*mlpk_should_stop)(void* argument);

/* Two sizes that have failed a call with MLPK_ERROR_SHAPE, or a size and its bound, with MLPK_ERROR_BOUND. */
typedef struct mlpk_misfit {
  int64_t first;    /* The first size. */
  int64_t second;   /* The second, or the bound. */
  const char* text; /* Names the model's node and the sizes. Null on microcontrollers. */
} mlpk_misfit;

/* How to set up an instance. All zeros means the defaults. It is copied. */
typedef struct mlpk_options {
  uint32_t threads;               /* How many threads parallel_for uses. 0 means 1. */
  uint32_t flags;                 /* Zero. */
  mlpk_parallel_for parallel_for; /* Null: everything runs on the calling thread. */
  void* pool;                     /* What to pass to parallel_for. */
  mlpk_profile profile;           /* Null: no profiling. */
  void* profile_argument;         /* What to pass to profile. */
  const void* weights;            /* Null: the library's own. Otherwise a copy that outlives the instance. */
  const char* variant;            /* Null: the best instruction set for this CPU. Otherwise its name. */
  mlpk_should_stop should_stop;   /* Null: calls run to their end. */
  void* should_stop_argument;     /* What to pass to should_stop. */
  /* If not null, a call that fails because of sizes within the model fills it in. */
  mlpk_misfit* misfit;
  size_t seed;                    /* Of the model's random numbers, which start again at each reset. */
  void* reserved[1];              /* Null. */
} mlpk_options;

/* The start of every NAME_instance. Callers may read it, and only generated code writes it. */
typedef struct mlpk_instance {
  mlpk_options options; /* As given, with threads, weights and variant filled in. */
  uint8_t* workspace;   /* Null unless the last init succeeded. */
  uint32_t variant;     /* The position of options.variant among the module's variants. */
  uint32_t reserved;    /* Zero. */
} mlpk_instance;

/* A size that is known only at the call. */
typedef struct mlpk_dimension {
  const char* name; /* As in the signature. */
  int64_t min;      /* The smallest value. */
  int64_t max;      /* The largest value. */
} mlpk_dimension;

/* An input or an output. */
typedef struct mlpk_port {
  const char* name;     /* The model's own name. */
  const int64_t* shape; /* A negative extent varies. In an input, -1 - k is the function's dimension k. */
  int32_t rank;         /* The number of extents. */
  mlpk_dtype dtype;     /* The element type. */
} mlpk_port;

/* A public function. State is in the instance, so it is not among the ports. */
typedef struct mlpk_function {
  uint32_t size;                    /* Of this struct. */
  uint32_t input_count;             /* The number of inputs. */
  uint32_t output_count;            /* The number of outputs. */
  uint32_t dimension_count;         /* The number of free dimensions. */
  const char* name;                 /* "predict" */
  const char* signature;            /* "predict(image: f32[1,64]) -> (scores: f32[1,10])" */
  const mlpk_port* inputs;          /* In the model's order. */
  const mlpk_port* outputs;         /* In the model's order. */
  const mlpk_dimension* dimensions; /* In the order of the typed function's parameters. */
  mlpk_packed call;                 /* Checks its arguments and runs the function. */
  /* Runs nothing: sets the dtype and extents of outputs whose ndim is right. */
  mlpk_packed output_shapes;
  uint32_t import_count;            /* The number of imports that it calls. */
  const uint32_t* imports;          /* Their positions among the module's imports. */
} mlpk_function;

/* A function that a package calls and does not contain. */
typedef struct mlpk_import {
  const char* package;           /* The name of the package that has it. */
  /* Its name there and the signature that is expected, with null in place of code. */
  const mlpk_function* function;
} mlpk_import;

/* NAME_init, for an instance of the module's instance_bytes that is aligned as an int64_t. */
typedef int (*mlpk_init)(void* instance, void* workspace, size_t bytes, const mlpk_options* options);

/* NAME_reset. */
typedef void (*mlpk_reset)(void* instance);

/* What an import is bound to. All zeros means nothing. */
typedef struct mlpk_slot {
  const mlpk_function* function; /* The callee, from its package's registry. */
  void* instance;                /* The callee's own instance, which has been set up. */
  mlpk_reset reset;              /* Called on that instance when the importer is reset. May be null. */
} mlpk_slot;

/* NAME_bind. It checks the callee's signature and copies the slot into the instance. Setting up an
   instance empties its slots. */
typedef int (*mlpk_bind)(void* instance, uint32_t index, const mlpk_slot* slot);

/* The registry of a package: constant data that NAME_query returns. */
typedef struct mlpk_module {
  uint32_t size;                         /* Of this struct. */
  uint32_t abi_version;                  /* The version that was asked for. */
  uint32_t function_count;               /* The number of functions. */
  uint32_t variant_count;                /* The number of instruction-set variants. */
  const char* name;                      /* The package's name, and the prefix of its symbols. */
  const char* target;                    /* "x86-64" */
  const mlpk_function* const* functions; /* In the manifest's order. */
  const char* const* variants;           /* Their names, best first. */
  size_t instance_bytes;                 /* sizeof(NAME_instance) */
  size_t workspace_bytes;                /* For one thread. */
  size_t scratch_bytes;                  /* What each further thread adds to the workspace. */
  size_t alignment;                      /* Of the workspace and the weights. */
  size_t weights_bytes;                  /* The size of the weights. */
  mlpk_init init;                        /* Sets up an instance. */
  mlpk_reset reset;                      /* Clears an instance's state. */
  /* () -> bytes: the functions' names as a JSON array. Needs no instance. */
  mlpk_packed names;
  /* ([name: bytes]) -> bytes: JSON for the package or one function. Needs no instance. */
  mlpk_packed describe;
  uint32_t import_count;                 /* The number of imports. */
  const mlpk_import* imports;            /* In the manifest's order. */
  mlpk_bind bind;                        /* Fills an import's slot. Null without imports. */
  /* How much of mlpk_options its init knows. It refuses any later field that is set. */
  size_t options_bytes;
} mlpk_module;

/* The type of NAME_query, which returns null for a version that it cannot serve. */
typedef const mlpk_module* (*mlpk_query)(uint32_t abi_version);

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

MLPK_ASSERT_SIZE(mlpk_dtype, 4, 4);
MLPK_ASSERT_OFFSET(mlpk_dtype, code, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_dtype, bits, 1, 1);
MLPK_ASSERT_OFFSET(mlpk_dtype, lanes, 2, 2);

MLPK_ASSERT_SIZE(mlpk_tensor, 40, 48);
MLPK_ASSERT_OFFSET(mlpk_tensor, data, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_tensor, device_type, 4, 8);
MLPK_ASSERT_OFFSET(mlpk_tensor, device_id, 8, 12);
MLPK_ASSERT_OFFSET(mlpk_tensor, ndim, 12, 16);
MLPK_ASSERT_OFFSET(mlpk_tensor, dtype, 16, 20);
MLPK_ASSERT_OFFSET(mlpk_tensor, shape, 20, 24);
MLPK_ASSERT_OFFSET(mlpk_tensor, strides, 24, 32);
MLPK_ASSERT_OFFSET(mlpk_tensor, byte_offset, 32, 40);

MLPK_ASSERT_SIZE(mlpk_bytes, 16, 32);
MLPK_ASSERT_OFFSET(mlpk_bytes, data, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_bytes, size, 4, 8);
MLPK_ASSERT_OFFSET(mlpk_bytes, free, 8, 16);
MLPK_ASSERT_OFFSET(mlpk_bytes, argument, 12, 24);

MLPK_ASSERT_SIZE(mlpk_value, 8, 16);
MLPK_ASSERT_OFFSET(mlpk_value, kind, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_value, pointer, 4, 8);

MLPK_ASSERT_SIZE(mlpk_misfit, 24, 24);
MLPK_ASSERT_OFFSET(mlpk_misfit, first, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_misfit, second, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_misfit, text, 16, 16);

MLPK_ASSERT_SIZE(mlpk_options, 52, 96);
MLPK_ASSERT_OFFSET(mlpk_options, threads, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_options, flags, 4, 4);
MLPK_ASSERT_OFFSET(mlpk_options, parallel_for, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_options, pool, 12, 16);
MLPK_ASSERT_OFFSET(mlpk_options, profile, 16, 24);
MLPK_ASSERT_OFFSET(mlpk_options, profile_argument, 20, 32);
MLPK_ASSERT_OFFSET(mlpk_options, weights, 24, 40);
MLPK_ASSERT_OFFSET(mlpk_options, variant, 28, 48);
MLPK_ASSERT_OFFSET(mlpk_options, should_stop, 32, 56);
MLPK_ASSERT_OFFSET(mlpk_options, should_stop_argument, 36, 64);
MLPK_ASSERT_OFFSET(mlpk_options, misfit, 40, 72);
MLPK_ASSERT_OFFSET(mlpk_options, seed, 44, 80);
MLPK_ASSERT_OFFSET(mlpk_options, reserved, 48, 88);

MLPK_ASSERT_SIZE(mlpk_instance, 64, 112);
MLPK_ASSERT_OFFSET(mlpk_instance, options, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_instance, workspace, 52, 96);
MLPK_ASSERT_OFFSET(mlpk_instance, variant, 56, 104);
MLPK_ASSERT_OFFSET(mlpk_instance, reserved, 60, 108);

MLPK_ASSERT_SIZE(mlpk_dimension, 24, 24);
MLPK_ASSERT_OFFSET(mlpk_dimension, name, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_dimension, min, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_dimension, max, 16, 16);

MLPK_ASSERT_SIZE(mlpk_port, 16, 24);
MLPK_ASSERT_OFFSET(mlpk_port, name, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_port, shape, 4, 8);
MLPK_ASSERT_OFFSET(mlpk_port, rank, 8, 16);
MLPK_ASSERT_OFFSET(mlpk_port, dtype, 12, 20);

MLPK_ASSERT_SIZE(mlpk_function, 52, 88);
MLPK_ASSERT_OFFSET(mlpk_function, size, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_function, input_count, 4, 4);
MLPK_ASSERT_OFFSET(mlpk_function, output_count, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_function, dimension_count, 12, 12);
MLPK_ASSERT_OFFSET(mlpk_function, name, 16, 16);
MLPK_ASSERT_OFFSET(mlpk_function, signature, 20, 24);
MLPK_ASSERT_OFFSET(mlpk_function, inputs, 24, 32);
MLPK_ASSERT_OFFSET(mlpk_function, outputs, 28, 40);
MLPK_ASSERT_OFFSET(mlpk_function, dimensions, 32, 48);
MLPK_ASSERT_OFFSET(mlpk_function, call, 36, 56);
MLPK_ASSERT_OFFSET(mlpk_function, output_shapes, 40, 64);
MLPK_ASSERT_OFFSET(mlpk_function, import_count, 44, 72);
MLPK_ASSERT_OFFSET(mlpk_function, imports, 48, 80);

MLPK_ASSERT_SIZE(mlpk_import, 8, 16);
MLPK_ASSERT_OFFSET(mlpk_import, package, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_import, function, 4, 8);

MLPK_ASSERT_SIZE(mlpk_slot, 12, 24);
MLPK_ASSERT_OFFSET(mlpk_slot, function, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_slot, instance, 4, 8);
MLPK_ASSERT_OFFSET(mlpk_slot, reset, 8, 16);

MLPK_ASSERT_SIZE(mlpk_module, 84, 152);
MLPK_ASSERT_OFFSET(mlpk_module, size, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_module, abi_version, 4, 4);
MLPK_ASSERT_OFFSET(mlpk_module, function_count, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_module, variant_count, 12, 12);
MLPK_ASSERT_OFFSET(mlpk_module, name, 16, 16);
MLPK_ASSERT_OFFSET(mlpk_module, target, 20, 24);
MLPK_ASSERT_OFFSET(mlpk_module, functions, 24, 32);
MLPK_ASSERT_OFFSET(mlpk_module, variants, 28, 40);
MLPK_ASSERT_OFFSET(mlpk_module, instance_bytes, 32, 48);
MLPK_ASSERT_OFFSET(mlpk_module, workspace_bytes, 36, 56);
MLPK_ASSERT_OFFSET(mlpk_module, scratch_bytes, 40, 64);
MLPK_ASSERT_OFFSET(mlpk_module, alignment, 44, 72);
MLPK_ASSERT_OFFSET(mlpk_module, weights_bytes, 48, 80);
MLPK_ASSERT_OFFSET(mlpk_module, init, 52, 88);
MLPK_ASSERT_OFFSET(mlpk_module, reset, 56, 96);
MLPK_ASSERT_OFFSET(mlpk_module, names, 60, 104);
MLPK_ASSERT_OFFSET(mlpk_module, describe, 64, 112);
MLPK_ASSERT_OFFSET(mlpk_module, import_count, 68, 120);
MLPK_ASSERT_OFFSET(mlpk_module, imports, 72, 128);
MLPK_ASSERT_OFFSET(mlpk_module, bind, 76, 136);
MLPK_ASSERT_OFFSET(mlpk_module, options_bytes, 80, 144);

/* clang-format on */
/* mlpk-schema end */

#ifdef __cplusplus
}
#endif

#endif
