# Each library uses only those above it, and its files include only what it uses: see cmake/Layers.cmake.
mlpk_precompile(packager formats/base/error.h formats/base/file.h packager/ir/builder.h)
mlpk_library(ir ir USES mlpk_formats)
mlpk_library(ctext ctext USES mlpk_formats)
mlpk_library(target target USES mlpk_formats mlpk_core)

mlpk_library(eval eval USES mlpk_ir)
set_source_files_properties(eval/contraction.cpp eval/elements.cpp eval/elementwise.cpp eval/movement.cpp
                            eval/quantized.cpp
                            PROPERTIES COMPILE_OPTIONS "${MLPK_HOT}")

find_library(MLPK_UTF8PROC utf8proc REQUIRED)
mlpk_library(ops ops USES mlpk_eval ${MLPK_UTF8PROC})
mlpk_library(import import USES mlpk_onnx mlpk_tflite mlpk_eval mlpk_ops)
file(GLOB importers CONFIGURE_DEPENDS import/onnx/*.cpp import/tflite/*.cpp)
target_sources(mlpk_import PRIVATE ${importers})

mlpk_library(passes passes USES mlpk_ops)
set_source_files_properties(passes/narrow_weights.cpp PROPERTIES COMPILE_OPTIONS "${MLPK_HOT}")
mlpk_library(stream stream USES mlpk_passes)
mlpk_library(plan plan USES mlpk_ir)
mlpk_library(kir kir USES mlpk_ir)
mlpk_library(kernels kernels USES mlpk_plan mlpk_kir mlpk_prelude mlpk_target mlpk_eval)
set_source_files_properties(kernels/packing.cpp PROPERTIES COMPILE_OPTIONS "${MLPK_HOT}")

# LLVM's headers need flags of their own.
block()
  unset(MLPK_HEADERS)
  mlpk_library(toolchain toolchain USES mlpk_formats)
endblock()
target_link_libraries(mlpk_toolchain PRIVATE mlpk::llvm)
if(MLPK_SANITIZE)
  # LLVM's inline allocators would poison memory that its uninstrumented libraries then hand out.
  target_compile_options(mlpk_toolchain PRIVATE -fno-sanitize=address)
endif()
mlpk_embed(mlpk_toolchain clang_header ${MLPK_CLANG_HEADERS})
list(TRANSFORM MLPK_CLANG_HEADERS REPLACE ".*/" "" OUTPUT_VARIABLE header_names)
list(JOIN header_names ":" header_names)
target_compile_definitions(mlpk_toolchain PRIVATE MLPK_CLANG_HEADERS="${header_names}")

mlpk_library(lower lower USES mlpk_kernels mlpk_ctext)
mlpk_library(emit emit USES mlpk_lower)
file(GLOB prelude_files CONFIGURE_DEPENDS prelude/*.h)
mlpk_embed(mlpk_emit prelude_file ${prelude_files})

mlpk_library(interface interface USES mlpk_emit)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/core/*.[ch])
mlpk_embed(mlpk_interface runtime_source ${runtime_sources})
file(GLOB rust_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/rust/*.rs)
mlpk_embed(mlpk_interface rust_source ${rust_sources})

file(GLOB js_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/js/*)
mlpk_embed(mlpk_interface js_source ${js_sources})

mlpk_library(compile . USES mlpk_passes mlpk_emit)
mlpk_library(tokenizer tokenizer USES mlpk_ops mlpk_prelude mlpk_data)
mlpk_library(chat chat USES mlpk_formats mlpk_prelude)
mlpk_library(tasks tasks USES mlpk_import mlpk_passes mlpk_tokenizer mlpk_chat mlpk_feed)
mlpk_library(compose compose USES mlpk_tasks mlpk_stream mlpk_ctext mlpk_data mlpk_yaml)
mlpk_library(check check USES mlpk_compile mlpk_interface mlpk_toolchain mlpk_data)
mlpk_library(package package USES mlpk_compose mlpk_check mlpk_write)
file(GLOB package_templates CONFIGURE_DEPENDS package/templates/*)
mlpk_embed(mlpk_package package_template ${package_templates})
target_compile_definitions(mlpk_package PUBLIC MLPK_VERSION="${PROJECT_VERSION}")

mlpk_library(calibrate calibrate USES mlpk_package mlpk_loader)
# With its default settings Eigen's sums would depend on the processor's caches, and its roots on its maker.
target_compile_definitions(mlpk_calibrate PRIVATE EIGEN_NO_CPUID EIGEN_FAST_MATH=0 EIGEN_MPL2_ONLY)
if(NOT MLPK_SANITIZE)
  target_compile_definitions(mlpk_calibrate PRIVATE EIGEN_NO_DEBUG)
endif()
set_source_files_properties(calibrate/format.cpp calibrate/grid.cpp calibrate/layer.cpp calibrate/rounding.cpp
                            calibrate/statistics.cpp PROPERTIES COMPILE_OPTIONS "${MLPK_HOT}")
mlpk_library(link link USES mlpk_package)
