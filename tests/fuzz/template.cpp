// A chat template, up to its fixed fragments.
#include "packager/chat/fragments.h"
#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return mlpk::fuzz::may_refuse([&] {
    mlpk::chat::find_fragments(mlpk::Bytes::borrow(data, size).text(),
                               {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
  });
}
