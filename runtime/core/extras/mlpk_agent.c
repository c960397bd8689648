/* A request stays where it arrived, at the start of the buffer, and its tensors are used in place. What else
   a call needs is taken from the rest of the buffer, and the reply is framed as it is sent.
   SPDX-License-Identifier: 0BSD */
#include "mlpk_agent.h"

#include "mlpk/registry.h"

#define CRC_START UINT32_C(0xffffffff)
#define CRC_BYTES 4u

/* ---- Sending ---- */

static void send_raw(mlpk_agent* agent, uint8_t byte) { agent->config->send(agent->config->context, byte); }

static void send_byte(mlpk_agent* agent, uint8_t byte) {
  agent->sent_crc = mlpk_remote_crc(agent->sent_crc, byte);
  if (byte == MLPK_REMOTE_FLAG || byte == MLPK_REMOTE_ESCAPE) {
    send_raw(agent, MLPK_REMOTE_ESCAPE);
    byte ^= 0x20;
  }
  send_raw(agent, byte);
}

static void send_part(mlpk_agent* agent, const void* data, size_t bytes) {
  for (size_t i = 0; i < bytes || i % 8 != 0; ++i)
    send_byte(agent, i < bytes ? ((const uint8_t*)data)[i] : 0);
}

static void begin_frame(mlpk_agent* agent, uint8_t kind, int status, uint32_t id) {
  const mlpk_remote_header header = {MLPK_REMOTE_MAGIC, kind, (uint8_t)status, id};
  send_raw(agent, MLPK_REMOTE_FLAG);
  agent->sent_crc = CRC_START;
  send_part(agent, &header, sizeof header);
}

static void end_frame(mlpk_agent* agent) {
  const uint32_t crc = ~agent->sent_crc;
  for (unsigned i = 0; i < CRC_BYTES; ++i) send_byte(agent, (uint8_t)(crc >> 8 * i));
  send_raw(agent, MLPK_REMOTE_FLAG);
}

static void send_empty(mlpk_agent* agent, uint8_t kind, int status, uint32_t id) {
  begin_frame(agent, kind, status, id);
  end_frame(agent);
}

/* ---- Dividing the buffer ---- */

/* Its size is a multiple of 8. */
typedef struct region {
  uint8_t* next;
  size_t bytes;
} region;

/* Null if there is not that much left. */
static void* take(region* from, size_t count, size_t size) {
  uint8_t* start = from->next;
  if (size != 0 && count > from->bytes / size) return NULL;
  const size_t bytes = (count * size + 7) / 8 * 8;
  from->next += bytes;
  from->bytes -= bytes;
  return start;
}

/* Gives a tensor its elements. Extents may be anything that a host sent. */
static int take_elements(region* from, mlpk_tensor* tensor) {
  size_t count = 1;
  for (int32_t axis = 0; axis < tensor->ndim; ++axis) {
    const uint64_t extent = (uint64_t)tensor->shape[axis];
    const int overflows = extent > SIZE_MAX || (extent != 0 && count > SIZE_MAX / (size_t)extent);
    count = overflows && count != 0 ? SIZE_MAX : count * (size_t)extent;
  }
  tensor->data = take(from, count, (tensor->dtype.bits + 7u) / 8u);
  return tensor->data != NULL;
}

/* Values that point to tensors which are yet to be filled in. */
static mlpk_value* take_values(region* from, size_t count) {
  mlpk_value* values = (mlpk_value*)take(from, count, sizeof *values);
  mlpk_tensor* tensors = (mlpk_tensor*)take(from, count, sizeof *tensors);
  if (!values || !tensors) return NULL;
  for (size_t i = 0; i < count; ++i) {
    values[i].kind = MLPK_VALUE_TENSOR;
    values[i].pointer = &tensors[i];
  }
  return values;
}

/* ---- Requests. Each of these sends its reply only if it succeeds. ---- */

typedef struct exchange {
  mlpk_agent* agent;
  uint32_t id;
  region body; /* what has not been read of the request */
  region spare;
  const mlpk_remote_request* request;
  const mlpk_module* module;
  void* instance;
  const mlpk_function* function;
  mlpk_value* inputs;
  mlpk_value* outputs;
  const mlpk_remote_steps* steps; /* null unless they are timed */
  mlpk_remote_time* times;
} exchange;

static int reply_with(exchange* x, const void* data, size_t bytes) {
  begin_frame(x->agent, MLPK_REMOTE_REPLY, MLPK_OK, x->id);
  send_part(x->agent, data, bytes);
  end_frame(x->agent);
  return MLPK_OK;
}

static int hello(exchange* x) {
  const mlpk_agent_config* config = x->agent->config;
  const mlpk_remote_welcome welcome = {config->package_count, (uint32_t)config->buffer_bytes,
                                       config->clock ? config->ticks_per_second : 0};
  x->agent->greeted = 1;
  return reply_with(x, &welcome, sizeof welcome);
}

static int describe(exchange* x) {
  mlpk_bytes text = {NULL, 0, NULL, NULL};
  const mlpk_value result = {MLPK_VALUE_BYTES, &text};
  const int status = x->module->describe(x->instance, NULL, 0, &result, 1);
  if (status != MLPK_OK) return status;
  reply_with(x, text.data, text.size);
  mlpk_bytes_release(&text);
  return MLPK_OK;
}

static int read_inputs(exchange* x) {
  for (uint32_t i = 0; i < x->function->input_count; ++i) {
    mlpk_tensor* tensor = (mlpk_tensor*)x->inputs[i].pointer;
    const mlpk_remote_tensor* sent = (const mlpk_remote_tensor*)take(&x->body, 1, sizeof *sent);
    int64_t* shape = sent ? (int64_t*)take(&x->body, sent->rank, sizeof *shape) : NULL;
    if (!shape) return MLPK_ERROR_ARGUMENT;
    *tensor = mlpk_make_tensor(NULL, sent->dtype, (int32_t)sent->rank, shape);
    if (!take_elements(&x->body, tensor)) return MLPK_ERROR_ARGUMENT;
  }
  return MLPK_OK;
}

static int apply(exchange* x, mlpk_packed packed) {
  return packed(x->instance, x->inputs, x->function->input_count, x->outputs, x->function->output_count);
}

/* Puts the outputs, at their bounds, in `spare`, which the next repetition can use again. */
static int prepare_outputs(exchange* x, region spare) {
  for (uint32_t i = 0; i < x->function->output_count; ++i) {
    const mlpk_port* port = &x->function->outputs[i];
    int64_t* shape = (int64_t*)take(&spare, (size_t)port->rank, sizeof *shape);
    if (!shape) return MLPK_ERROR_MEMORY;
    *(mlpk_tensor*)x->outputs[i].pointer = mlpk_make_tensor(NULL, port->dtype, port->rank, shape);
  }
  const int status = apply(x, x->function->output_shapes);
  for (uint32_t i = 0; status == MLPK_OK && i < x->function->output_count; ++i) {
    if (!take_elements(&spare, (mlpk_tensor*)x->outputs[i].pointer)) return MLPK_ERROR_MEMORY;
  }
  return status;
}

static uint64_t now(const exchange* x) {
  const mlpk_agent_config* config = x->agent->config;
  return config->clock ? config->clock(config->context) : 0;
}

static void time_step(void* argument, uint32_t step, uint32_t finished) {
  const exchange* x = (const exchange*)argument;
  step -= x->steps->first;
  if (step >= x->steps->count) return;
  x->times[step].ticks += finished ? now(x) : 0 - now(x);
  x->times[step].runs += finished;
}

static int call_once(exchange* x, uint64_t* ticks) {
  int status = prepare_outputs(x, x->spare);
  if (status != MLPK_OK) return status;
  /* Every instance starts with an mlpk_instance. The firmware's own hook comes back after the call. */
  mlpk_options* const options = x->steps ? &((mlpk_instance*)x->instance)->options : NULL;
  mlpk_options own;
  if (options) {
    own = *options;
    options->profile = time_step;
    options->profile_argument = x;
  }
  const uint64_t start = now(x);
  status = apply(x, x->function->call);
  *ticks = now(x) - start;
  if (options) *options = own;
  return status;
}

static void send_results(exchange* x, const uint64_t* ticks) {
  begin_frame(x->agent, MLPK_REMOTE_REPLY, MLPK_OK, x->id);
  send_part(x->agent, ticks, x->request->repeat * sizeof *ticks);
  for (uint32_t i = 0; i < x->function->output_count; ++i) {
    const mlpk_tensor* tensor = (const mlpk_tensor*)x->outputs[i].pointer;
    const mlpk_remote_tensor head = {tensor->dtype, (uint32_t)tensor->ndim};
    send_part(x->agent, &head, sizeof head);
    send_part(x->agent, tensor->shape, head.rank * sizeof *tensor->shape);
    send_part(x->agent, tensor->data, mlpk_tensor_bytes(tensor));
  }
  end_frame(x->agent);
}

static int call(exchange* x) {
  const mlpk_remote_request* request = x->request;
  const char* name = (const char*)take(&x->body, request->name_bytes, 1);
  if (!name || request->name_bytes == 0 || name[request->name_bytes - 1] != 0) return MLPK_ERROR_ARGUMENT;
  if (request->repeat == 0 || request->reserved != 0) return MLPK_ERROR_ARGUMENT;
  x->function = mlpk_find_function(x->module, name);
  if (!x->function) return MLPK_ERROR_NAME;
  if (request->input_count != x->function->input_count) return MLPK_ERROR_COUNT;

  uint64_t* ticks = (uint64_t*)take(&x->spare, request->repeat, sizeof *ticks);
  x->inputs = take_values(&x->spare, x->function->input_count);
  x->outputs = take_values(&x->spare, x->function->output_count);
  if (!ticks || !x->inputs || !x->outputs) return MLPK_ERROR_MEMORY;
  int status = read_inputs(x);
  if (status == MLPK_OK && request->reset) x->module->reset(x->instance);
  for (unsigned i = 0; status == MLPK_OK && i < request->repeat; ++i) {
    status = call_once(x, &ticks[i]);
    /* State that grows reaches its bound while a call is timed. The stream then starts again. */
    if (status == MLPK_ERROR_STATE && i > 0) {
      x->module->reset(x->instance);
      status = call_once(x, &ticks[i]);
    }
  }
  if (status != MLPK_OK) return status;
  if (x->steps) return reply_with(x, x->times, x->steps->count * sizeof *x->times);
  send_results(x, ticks);
  return MLPK_OK;
}

static int profile(exchange* x) {
  x->steps = (const mlpk_remote_steps*)take(&x->body, 1, sizeof *x->steps);
  if (!x->steps) return MLPK_ERROR_ARGUMENT;
  if (!x->instance) return MLPK_ERROR_INSTANCE;
  x->times = (mlpk_remote_time*)take(&x->spare, x->steps->count, sizeof *x->times);
  if (!x->times) return MLPK_ERROR_MEMORY;
  for (uint32_t i = 0; i < x->steps->count; ++i) x->times[i].ticks = x->times[i].runs = 0;
  return call(x);
}

/* `bytes` is the size of the message in the buffer. */
static int serve(mlpk_agent* agent, const mlpk_remote_header* header, size_t bytes) {
  const mlpk_agent_config* config = agent->config;
  uint8_t* const buffer = (uint8_t*)config->buffer;
  if (bytes > config->buffer_bytes) return MLPK_ERROR_MEMORY;
  if (bytes % 8 != 0) return MLPK_ERROR_ARGUMENT;
  exchange x = {.agent = agent,
                .id = header->id,
                .body = {buffer + sizeof *header, bytes - sizeof *header},
                .spare = {buffer + bytes, (config->buffer_bytes - bytes) / 8 * 8}};
  if (header->kind == MLPK_REMOTE_HELLO) return hello(&x);

  x.request = (const mlpk_remote_request*)take(&x.body, 1, sizeof *x.request);
  if (!x.request || x.request->package >= config->package_count) return MLPK_ERROR_ARGUMENT;
  x.module = config->packages[x.request->package].query(MLPK_ABI_VERSION);
  x.instance = config->packages[x.request->package].instance;
  if (!x.module) return MLPK_ERROR_PACKAGE;
  if (header->kind == MLPK_REMOTE_DESCRIBE) return describe(&x);
  if (header->kind == MLPK_REMOTE_PROFILE) return profile(&x);
  return header->kind == MLPK_REMOTE_CALL ? call(&x) : MLPK_ERROR_ARGUMENT;
}

/* ---- Receiving ---- */

static void take_frame(mlpk_agent* agent) {
  const mlpk_remote_header* header = (const mlpk_remote_header*)agent->config->buffer;
  if (agent->received < sizeof *header + CRC_BYTES) return;
  if (agent->received_crc != MLPK_REMOTE_GOOD_CRC) {
    send_empty(agent, MLPK_REMOTE_DAMAGED, MLPK_OK, 0);
  } else if (header->magic != MLPK_REMOTE_MAGIC || header->kind >= MLPK_REMOTE_REPLY) {
    return; /* another protocol, or an echo of the agent's own */
  } else if (!agent->greeted && header->kind != MLPK_REMOTE_HELLO) {
    send_empty(agent, MLPK_REMOTE_STARTED, MLPK_OK, header->id);
  } else {
    const int status = serve(agent, header, agent->received - CRC_BYTES);
    if (status != MLPK_OK) send_empty(agent, MLPK_REMOTE_REPLY, status, header->id);
  }
}

static void await_frame(mlpk_agent* agent) {
  agent->received = 0;
  agent->received_crc = CRC_START;
  agent->escaped = 0;
}

void mlpk_agent_start(mlpk_agent* agent, const mlpk_agent_config* config) {
  agent->config = config;
  agent->greeted = 0;
  await_frame(agent);
  send_empty(agent, MLPK_REMOTE_STARTED, MLPK_OK, 0);
}

void mlpk_agent_receive(mlpk_agent* agent, uint8_t byte) {
  if (byte == MLPK_REMOTE_FLAG) {
    take_frame(agent);
    await_frame(agent);
  } else if (byte == MLPK_REMOTE_ESCAPE) {
    agent->escaped = 1;
  } else {
    if (agent->escaped) byte ^= 0x20;
    agent->escaped = 0;
    agent->received_crc = mlpk_remote_crc(agent->received_crc, byte);
    if (agent->received < agent->config->buffer_bytes)
      ((uint8_t*)agent->config->buffer)[agent->received] = byte;
    if (agent->received < SIZE_MAX) ++agent->received;
  }
}
