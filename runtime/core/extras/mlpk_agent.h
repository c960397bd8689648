/* Serves packages over any byte stream, for `mlpack inspect`, `run` and `verify` with --remote: freestanding
   C99 for a little-endian machine, with no heap, no globals and no interrupts of its own.
   SPDX-License-Identifier: 0BSD

     mlpk_agent_start(&agent, &config);
     for (;;) mlpk_agent_receive(&agent, uart_read()); */
#ifndef MLPK_AGENT_H
#define MLPK_AGENT_H

#include "mlpk/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mlpk_agent_package {
  mlpk_query query; /* NAME_query */
  void* instance;   /* a NAME_instance that NAME_init has set up */
} mlpk_agent_package;

/* It may be constant. Fields that are not named are zero. */
typedef struct mlpk_agent_config {
  const mlpk_agent_package* packages;
  uint32_t package_count;
  uint64_t* buffer;                          /* see MLPK_AGENT_BUFFER_WORDS */
  size_t buffer_bytes;                       /* at least 64 */
  void (*send)(void* context, uint8_t byte); /* may block */
  uint64_t (*clock)(void* context);          /* null if there is none */
  uint64_t ticks_per_second;
  void* context;
  void* reserved[2];
} mlpk_agent_config;

/* A buffer that is enough for a call whose inputs and outputs take `bytes` together, in `tensors` tensors of
   rank 8 at most. */
#define MLPK_AGENT_BUFFER_WORDS(bytes, tensors) (((bytes) + 512 + 160 * (tensors)) / 8)

/* Only the functions below use its fields. */
typedef struct mlpk_agent {
  const mlpk_agent_config* config;
  size_t received; /* of the current frame, whether or not it fits */
  uint32_t received_crc;
  uint32_t sent_crc;
  uint8_t escaped;
  uint8_t greeted;
} mlpk_agent;

/* Tells the host that the device has started. `config` must outlive the agent. */
void mlpk_agent_start(mlpk_agent* agent, const mlpk_agent_config* config);

/* Takes the next byte from the host. The last byte of a request runs it and sends the reply, so this is not
   for an interrupt handler. Bytes may be lost or changed: the host then asks again. */
void mlpk_agent_receive(mlpk_agent* agent, uint8_t byte);

/* ---- The protocol ---- */

/* mlpk-schema begin c remote */
/* clang-format off */

/* What a message of this version of the protocol starts with. */
#define MLPK_REMOTE_MAGIC 19585

/* The byte that ends whatever came before it, and is in no frame. */
#define MLPK_REMOTE_FLAG 126

/* In a frame, this byte and the flag are sent as this byte and then themselves with bit 5 inverted. */
#define MLPK_REMOTE_ESCAPE 125

/* What a message is. Those under 128 are requests. */
enum mlpk_remote_kind {
  MLPK_REMOTE_HELLO = 1,     /* Starts a conversation. No body. The reply has an mlpk_remote_welcome. */
  /* An mlpk_remote_request with only its package. The reply is that package's JSON. */
  MLPK_REMOTE_DESCRIBE = 2,
  /* An mlpk_remote_request, the name, and the inputs. The reply has a uint64_t of ticks for each
     repetition, and the outputs. */
  MLPK_REMOTE_CALL = 3,
  /* As a call, with an mlpk_remote_steps after the mlpk_remote_request. The reply has an mlpk_remote_time
     for each of those steps. */
  MLPK_REMOTE_PROFILE = 4,
  MLPK_REMOTE_REPLY = 128,   /* The answer to the request with this id. It has a body only on success. */
  MLPK_REMOTE_STARTED = 129, /* The device has just started, or has had no hello since. */
  MLPK_REMOTE_DAMAGED = 130  /* A frame failed its checksum, and nothing was done. */
};

/* The start of every message. */
typedef struct mlpk_remote_header {
  uint16_t magic; /* MLPK_REMOTE_MAGIC. */
  uint8_t kind;   /* An mlpk_remote_kind. */
  uint8_t status; /* An mlpk_status in a reply. MLPK_ERROR_MEMORY means that the buffer is too small. */
  uint32_t id;    /* Chosen by the host, so that a late reply is not taken for a later one. */
} mlpk_remote_header;

/* What the device can do. */
typedef struct mlpk_remote_welcome {
  uint32_t package_count;    /* How many packages it serves. */
  uint32_t buffer_bytes;     /* The memory for a request and its outputs. */
  uint64_t ticks_per_second; /* The rate of its clock, or 0 if it has none. */
} mlpk_remote_welcome;

/* Which function to call, and how. */
typedef struct mlpk_remote_request {
  uint32_t package;     /* The package's position among the device's. */
  uint32_t name_bytes;  /* The size of the function's name, with its final zero. */
  uint32_t input_count; /* The number of tensors that follow the name. */
  uint16_t repeat;      /* How many times to make the call; at least 1. */
  uint8_t reset;        /* 1 to clear the instance's state first. */
  uint8_t reserved;     /* Zero. */
} mlpk_remote_request;

/* Which of a function's steps to time. */
typedef struct mlpk_remote_steps {
  uint32_t first; /* The number of the first. */
  uint32_t count; /* How many follow one another from there. */
} mlpk_remote_steps;

/* One step, over all the repetitions. */
typedef struct mlpk_remote_time {
  uint64_t ticks; /* The time that it took. */
  uint64_t runs;  /* How often it ran. */
} mlpk_remote_time;

/* The start of a tensor. Its extents follow as int64_t, and then its elements, dense and row-major. */
typedef struct mlpk_remote_tensor {
  mlpk_dtype dtype; /* The element type. */
  uint32_t rank;    /* The number of extents. */
} mlpk_remote_tensor;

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

MLPK_ASSERT_SIZE(mlpk_remote_header, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_remote_header, magic, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_remote_header, kind, 2, 2);
MLPK_ASSERT_OFFSET(mlpk_remote_header, status, 3, 3);
MLPK_ASSERT_OFFSET(mlpk_remote_header, id, 4, 4);

MLPK_ASSERT_SIZE(mlpk_remote_welcome, 16, 16);
MLPK_ASSERT_OFFSET(mlpk_remote_welcome, package_count, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_remote_welcome, buffer_bytes, 4, 4);
MLPK_ASSERT_OFFSET(mlpk_remote_welcome, ticks_per_second, 8, 8);

MLPK_ASSERT_SIZE(mlpk_remote_request, 16, 16);
MLPK_ASSERT_OFFSET(mlpk_remote_request, package, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_remote_request, name_bytes, 4, 4);
MLPK_ASSERT_OFFSET(mlpk_remote_request, input_count, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_remote_request, repeat, 12, 12);
MLPK_ASSERT_OFFSET(mlpk_remote_request, reset, 14, 14);
MLPK_ASSERT_OFFSET(mlpk_remote_request, reserved, 15, 15);

MLPK_ASSERT_SIZE(mlpk_remote_steps, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_remote_steps, first, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_remote_steps, count, 4, 4);

MLPK_ASSERT_SIZE(mlpk_remote_time, 16, 16);
MLPK_ASSERT_OFFSET(mlpk_remote_time, ticks, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_remote_time, runs, 8, 8);

MLPK_ASSERT_SIZE(mlpk_remote_tensor, 8, 8);
MLPK_ASSERT_OFFSET(mlpk_remote_tensor, dtype, 0, 0);
MLPK_ASSERT_OFFSET(mlpk_remote_tensor, rank, 4, 4);

/* clang-format on */
/* mlpk-schema end */

/* One more byte of a CRC-32. It starts as all ones and is sent inverted. */
static inline uint32_t mlpk_remote_crc(uint32_t crc, uint8_t byte) {
  crc ^= byte;
  for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? UINT32_C(0xedb88320) : 0);
  return crc;
}

/* What that comes to over any message followed by its checksum. */
#define MLPK_REMOTE_GOOD_CRC UINT32_C(0xdebb20e3)

#ifdef __cplusplus
}
#endif

#endif
