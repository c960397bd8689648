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
if(MLPK_FUZZ)
  target_sources(fuzz_onnx PRIVATE onnx_mutator.cpp)
  target_sources(fuzz_tflite PRIVATE tflite_mutator.cpp)
  # What a mutator covers must not count as progress.
  set_source_files_properties(onnx_mutator.cpp tflite_mutator.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O1")
endif()
