/* Serves two models over the UART. A product would also call digits_predict() and vibration_predict() itself.
   SPDX-License-Identifier: 0BSD */
#include "board.h"
#include "digits.h"
#include "mlpk_agent.h"
#include "vibration.h"

static digits_instance digits;
static vibration_instance vibration;
static _Alignas(DIGITS_WORKSPACE_ALIGNMENT) uint8_t digits_workspace[DIGITS_WORKSPACE_BYTES];
static _Alignas(VIBRATION_WORKSPACE_ALIGNMENT) uint8_t vibration_workspace[VIBRATION_WORKSPACE_BYTES];

/* For the larger of the two calls. */
#define CALL_BYTES \
  (sizeof(float) * (VIBRATION_PREDICT_IN_SAMPLES_COUNT + VIBRATION_PREDICT_OUT_SURPRISE_COUNT))
static uint64_t buffer[MLPK_AGENT_BUFFER_WORDS(CALL_BYTES, 2)];

static void send(void* context, uint8_t byte) {
  (void)context;
  board_send(byte);
}

static uint64_t clock(void* context) {
  (void)context;
  return board_ticks();
}

static const mlpk_agent_package packages[] = {{digits_query, &digits}, {vibration_query, &vibration}};

static const mlpk_agent_config config = {
    .packages = packages,
    .package_count = sizeof packages / sizeof packages[0],
    .buffer = buffer,
    .buffer_bytes = sizeof buffer,
    .send = send,
    .clock = clock,
    .ticks_per_second = BOARD_HERTZ,
};

int main(void) {
  mlpk_agent agent;
  if (digits_init(&digits, digits_workspace, sizeof digits_workspace, NULL) != MLPK_OK) return 1;
  if (vibration_init(&vibration, vibration_workspace, sizeof vibration_workspace, NULL) != MLPK_OK) return 1;
  mlpk_agent_start(&agent, &config);
  for (;;) mlpk_agent_receive(&agent, board_receive());
}
