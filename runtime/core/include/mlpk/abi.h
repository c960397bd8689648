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
  MLPK_ERROR_INTERNAL = 18  /* A bug in the loader. */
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
typedef int (*mlpk_packed)(void* instance, const mlpk_value* inputs, size_t input_count,
                           const mlpk_value* outputs, size_t output_count);

/* Does items [begin, end) of a kernel, with the scratch memory of the given thread. */
typedef void (*mlpk_task)(void* argument, int64_t begin, int64_t end, uint32_t thread);

/* Calls task on disjoint ranges that cover [0, count), and returns when all are done. Calls that overlap in
   time get different thread numbers, each less than the options' threads. */
typedef void (*mlpk_parallel_for)(void* pool, mlpk_task task, void* argument, int64_t count);

/* Called on the calling thread before (finished is 0) and after (1) each step of a function. */
typedef void (*mlpk_profile)(void* argument, uint32_t step, uint32_t finished);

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
  void* reserved[5];              /* Null. */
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
  mlpk_packed output_shapes; /* Runs nothing: sets the dtype and extents of outputs whose ndim is right. */
} mlpk_function;

/* NAME_init, for an instance of the module's instance_bytes that is aligned as an int64_t. */
typedef int (*mlpk_init)(void* instance, void* workspace, size_t bytes, const mlpk_options* options);

/* NAME_reset. */
typedef void (*mlpk_reset)(void* instance);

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
  mlpk_packed names; /* () -> bytes: the functions' names as a JSON array. Needs no instance. */
  mlpk_packed
      describe; /* ([name: bytes]) -> bytes: JSON for the package or one function. Needs no instance. */
} mlpk_module;

/* The type of NAME_query, which returns null for a version that it cannot serve. */
typedef const mlpk_module* (*mlpk_query)(uint32_t abi_version);

#ifdef __cplusplus
}
#endif

#endif
