/* The agent on the standard streams, serving the package "model" from a buffer of argv[1] bytes, with no
   clock. The buffer is on the heap so that a sanitiser guards both of its ends. */
#include <stdio.h>
#include <stdlib.h>

#include "mlpk_agent.h"
#include "model.h"

static void send(void* context, uint8_t byte) { putc(byte, (FILE*)context); }

int main(int count, char** words) {
  static _Alignas(MODEL_WORKSPACE_ALIGNMENT) uint8_t workspace[MODEL_WORKSPACE_BYTES];
  model_instance instance;
  if (count != 2 || model_init(&instance, workspace, sizeof workspace, NULL) != MLPK_OK) return 1;

  const size_t bytes = strtoul(words[1], NULL, 10);
  const mlpk_agent_package package = {model_query, &instance};
  const mlpk_agent_config config = {.packages = &package,
                                    .package_count = 1,
                                    .buffer = malloc(bytes),
                                    .buffer_bytes = bytes,
                                    .send = send,
                                    .context = stdout};
  mlpk_agent agent;
  mlpk_agent_start(&agent, &config);
  for (int byte = 0; fflush(stdout) == 0 && (byte = getchar()) != EOF;)
    mlpk_agent_receive(&agent, (uint8_t)byte);
  free(config.buffer);
  return 0;
}
