find_package(GTest REQUIRED)

# mlpk_tests(NAME FOLDER library...) makes one GoogleTest program from the C++ files in FOLDER.
function(mlpk_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name}_test ${sources})
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE GTest::gmock_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

add_executable(mlpk_interpret conformance/interpret.cpp)
target_link_libraries(mlpk_interpret PRIVATE mlpk_import)
mlpk_tests(ir packager/ir mlpk_ir)
mlpk_tests(eval packager/eval mlpk_eval)
mlpk_tests(formats formats mlpk_formats)
mlpk_tests(files formats/files mlpk_tensors)
mlpk_tests(core runtime/core mlpk_loader mlpk_formats)
mlpk_tests(emit packager/emit mlpk_emit)
