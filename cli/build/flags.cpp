// The flags of `mlpack build`, in the order of its help: what most builds need, then tuning and debugging.
#include "cli/build/arguments.h"

namespace mlpk::cli {

std::vector<Flag> build_flags(BuildArguments& a) {
  Command command;
  const auto add = [&](const std::string& heading, std::vector<Flag> flags) {
    command = with_group(std::move(command), heading, std::move(flags));
  };
  command.flags = {
      {"MODEL", "",
       "ONNX or TFLite files, of which one gives predict and several a function each; or a model's "
       "folder; or an mlpack.yaml",
       &a.models},
      {"-o,--output", "FILE", "The package to write (default: NAME.mlpk)", &a.output},
      {"--name", "NAME", "The prefix of every symbol (default: the first model's stem)", &a.name},
      {"--target", "TARGET", "x86-64, cortex-m4, wasm32, c, ...; may be repeated (default: the host's)",
       &a.machine.targets},
      {"--bindings", "rust|js", "Add typed calls for another language", &a.bindings},
  };
  add("Sizes",
      {
          {"--shape", "INPUT=1x3x8x8", "An input's shape; a size may be a range, as in 1x1..512", &a.shapes},
          {"--dim", "NAME=4|NAME=1..512", "The size or the range of a named dimension", &a.dims},
          {"--bound", "[VALUE=]MAX", "The most for a size that depends on the data; may be repeated",
           &a.bounds},
      });
  add("Tasks, from a model's folder",
      {
          {"--task", "embed|classify|generate|transcribe|tokenize",
           "What the package does (default: what the model is for)", &a.task},
          {"--context", "N", "The most tokens, or for CTC seconds (default: the folder's, up to 4096)",
           &a.context},
          {"--onnx", "ENDING", "Take the files of another precision, such as quantized", &a.onnx},
      });
  add("Quantisation",
      {
          {"--quantize", "int8", "Compute a float model in bytes; needs --calibrate", &a.quantize},
          {"--calibrate", "[NAME=]PATH",
           "Real inputs: a file with one in each row, or a folder; NAME is an input or a function",
           &a.calibration},
          {"--max-error", "SHARE",
           "Widen layers until each output is this near the float model's (default: 5%, or more for a "
           "classifier)",
           &a.max_error},
          {"--integer-io", "", "Take and give int8 in place of floats", &a.integer_io},
          {"--weights", "f16|bf16|int8|int4", "Narrow a float model's large weights, and report the error",
           &a.weights},
          {"--precision", "f32|bf16", "Allow products in bfloat16 (default: f32)", &a.precision},
      });
  add("Inputs and state",
      {
          {"--const", "INPUT=FILE", "Bind an input to a .npy, .npz or .pb file, or a number", &a.constants},
          {"--state", "OUTPUT=INPUT",
           "Keep an output in the instance as the next call's input; a * pairs many", &a.states},
          {"--stream", "DIM", "Let successive calls continue one signal along this dimension", &a.stream},
          {"--features", "[INPUT=]a,b,c", "The names of a table's columns, by which files are matched",
           &a.features},
          {"--pictures", "yes|no",
           "Whether --mean and the like bring a function on pictures (default: yes, but for "
           "microcontrollers)",
           &a.pictures},
      });
  add("Microcontrollers",
      {
          {"--cpu", "[TARGET=]CPU", "Another Cortex-M, as in cortex-m33, or RISC-V ISA, as in rv32imafc",
           &a.machine.cpus},
          {"--float-abi", "[TARGET=]ABI", "soft, softfp or hard", &a.machine.float_abis},
          {"--max-ram", "[TARGET=]SIZE", "Fit workspace and stack into a size, such as 64K, or fail",
           &a.machine.max_ram},
          {"--max-flash", "[TARGET=]SIZE", "Fail if code and weights pass a size", &a.machine.max_flash},
          {"--weights-section", "NAME", "The section of the weights, for a linker script",
           &a.machine.weights_section},
      });
  command = with_reading_flags(std::move(command), a.reading);
  add("Test vectors", {
                          {"--test-vector", "[FUNCTION=]FILE",
                           "Inputs, and optionally outputs, of one call; may be repeated", &a.test_vectors},
                          {"--test-tolerance", "SHARE", "The error allowed, as a share of an output's scale",
                           &a.test_tolerance},
                          {"--no-vectors", "", "Leave test vectors out", &a.no_vectors},
                      });
  add("Build systems",
      {
          {"-j,--jobs", "N", "Threads to compile on (default: all processors)", &a.jobs},
          {"--depfile", "FILE", "List the files that were read, as a Makefile rule", &a.depfile},
      });
  add("Tuning",
      {
          {"--optimize", "speed|size", "What to favour (default: speed)", &a.optimize},
          {"--variant", "NAME", "Keep only this instruction set; may be repeated", &a.machine.variants},
          {"--scalar", "", "Generate no vector code", &a.machine.scalar},
          {"--schedule", "[NODE=]ALGORITHM[:TILE]", "Replace a kernel's algorithm or tile; may be repeated",
           &a.schedules},
      });
  add("Debugging",
      {
          {"--check", "", "Compare each node's compiled result with the interpreter's; exit 3 if one departs",
           &a.check},
          {"--disable-pass", "PASS", "Switch an optimisation off; may be repeated", &a.disabled_passes},
          {"--dump-ir", "DIR", "Write the IR of each stage there", &a.dump_ir},
      });
  return command.flags;
}

}  // namespace mlpk::cli
