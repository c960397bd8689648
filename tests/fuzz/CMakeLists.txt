# The targets link only the objects that they use.
set(CMAKE_UNITY_BUILD OFF)

# mlpk_fuzzer(NAME [SOURCES file...] USES library...) adds NAME.cpp, which defines LLVMFuzzerTestOneInput.
# With MLPK_FUZZ it becomes the program fuzz_NAME. Otherwise that function is renamed, so that one test
# program can hold them all, and replay the files in findings/NAME/.
function(mlpk_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  if(MLPK_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp ${arg_SOURCES})
    target_link_libraries(fuzz_${name} PRIVATE mlpk_fuzzing ${arg_USES})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(findings_test PRIVATE ${name}.cpp ${arg_SOURCES})
    target_link_libraries(findings_test PRIVATE ${arg_USES})
    set_property(SOURCE ${name}.cpp PROPERTY COMPILE_DEFINITIONS LLVMFuzzerTestOneInput=fuzz_${name})
    set_property(TARGET findings_test APPEND_STRING PROPERTY FUZZERS "MLPK_FUZZER(${name})\n")
  endif()
endfunction()

add_library(mlpk_fuzzing STATIC fuzzing.cpp)
target_link_libraries(mlpk_fuzzing PUBLIC mlpk_formats)

if(NOT MLPK_FUZZ)
  add_executable(findings_test findings_test.cpp)
  target_compile_options(findings_test PRIVATE -O0)
  target_compile_definitions(findings_test PRIVATE MLPK_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
  target_include_directories(findings_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(findings_test PRIVATE GTest::gtest_main mlpk_fuzzing)
  file(GENERATE OUTPUT fuzzers.inc CONTENT "$<TARGET_PROPERTY:findings_test,FUZZERS>")
  add_test(NAME findings COMMAND findings_test)
  set_tests_properties(findings PROPERTIES TIMEOUT 600)
endif()

mlpk_fuzzer(onnx USES mlpk_import)
mlpk_fuzzer(tflite USES mlpk_import)
mlpk_fuzzer(generate USES mlpk_import mlpk_compile)
mlpk_fuzzer(stream USES mlpk_compose)
if(MLPK_FUZZ)
  target_sources(fuzz_stream PRIVATE onnx_mutator.cpp)
  target_sources(fuzz_onnx PRIVATE onnx_mutator.cpp)
  target_sources(fuzz_generate PRIVATE onnx_mutator.cpp)
  target_sources(fuzz_tflite PRIVATE tflite_mutator.cpp)
  # What a mutator covers must not count as progress.
  set_source_files_properties(onnx_mutator.cpp tflite_mutator.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O1")
endif()

# mlpk_fuzzed(NAME SOURCES file... USES library...) makes mlpk_fuzzed_NAME of what a target needs from a library
# that would bring in LLVM, Boost or the kernels. The files are patterns from the repository's root.
function(mlpk_fuzzed name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_library(mlpk_fuzzed_${name} STATIC ${sources})
  target_link_libraries(mlpk_fuzzed_${name} PUBLIC mlpk_formats ${arg_USES})
endfunction()

mlpk_fuzzed(
  commands
  SOURCES cli/calibration.cpp cli/command.cpp cli/console.cpp cli/device.cpp cli/inspect.cpp cli/linked.cpp
          cli/diff/*.cpp
          runtime/remote/device.cpp runtime/remote/link.cpp packager/package/limits.cpp runtime/core/extras/mlpk_agent.c
          tests/fuzz/scripted_stream.cpp
  USES mlpk_diff mlpk_feed mlpk_report)
mlpk_fuzzed(
  serve
  SOURCES runtime/serve/inflate.cpp runtime/serve/outline.cpp runtime/serve/request.cpp runtime/serve/route.cpp
          runtime/serve/generated/inference.cpp
  USES mlpk_data ZLIB::ZLIB)
mlpk_fuzzed(
  schema
  SOURCES formats/schema/tool/derive.cpp formats/schema/tool/front_end.cpp formats/schema/tool/query.cpp
          formats/schema/tool/text.cpp formats/schema/tool/types.cpp formats/schema/tool/generated/ir.cpp
  USES mlpk_yaml)
target_compile_options(mlpk_fuzzed_schema PRIVATE -O0)

mlpk_fuzzer(package SOURCES mutate_text.cpp USES mlpk_fuzzed_commands mlpk_loader mlpk_oci)
mlpk_fuzzer(tensors SOURCES mutate_text.cpp USES mlpk_fuzzed_commands ZLIB::ZLIB)
mlpk_fuzzer(remote SOURCES mutate_text.cpp USES mlpk_fuzzed_commands)
mlpk_fuzzer(request SOURCES mutate_text.cpp USES mlpk_fuzzed_serve)
mlpk_fuzzer(schema SOURCES mutate_text.cpp USES mlpk_fuzzed_schema)
mlpk_fuzzer(tokenizer SOURCES mutate_text.cpp run_tokenizer.c USES mlpk_tokenizer mlpk_core)
mlpk_fuzzer(template SOURCES mutate_text.cpp USES mlpk_chat)
mlpk_fuzzer(folder SOURCES mutate_text.cpp USES mlpk_tasks)
# It drives no compiled parts, so what calls those is declared and never defined.
set_source_files_properties(run_tokenizer.c PROPERTIES COMPILE_OPTIONS -Wno-unused-function)
mlpk_fuzzer(spec SOURCES mutate_text.cpp USES mlpk_compose)
# What the mutator covers must not count as progress.
set_source_files_properties(mutate_text.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
