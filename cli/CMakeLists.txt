mlpk_library(report report USES mlpk_formats)
file(GLOB report_assets CONFIGURE_DEPENDS report/page/*)
mlpk_embed(mlpk_report report_asset ${report_assets})

# Only libcurl's headers are used here. registry/curl.cpp opens the library when a registry is reached.
find_package(CURL 7.84 REQUIRED)
mlpk_library(registry registry USES mlpk_oci ${CMAKE_DL_LIBS})
target_include_directories(mlpk_registry SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})

# All programs link one archive of all the commands, and take from it only what their file in program/ uses.
# So a command that mlpack-runtime lacks may use any library, and its own commands reach LLVM only through program.h.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/cli/(program|registry|report)/")
add_library(mlpk_cli STATIC ${sources})
set_property(TARGET mlpk_cli PROPERTY UNITY_BUILD OFF)
mlpk_reuse_headers(mlpk_cli)
target_compile_definitions(mlpk_cli PRIVATE MLPK_VERSION="${PROJECT_VERSION}")

set(for_both mlpk_loader mlpk_feed mlpk_remote mlpk_report mlpk_serve mlpk_session mlpk_target Threads::Threads)
set(for_mlpack mlpk_orc mlpk_link mlpk_calibrate mlpk_diff mlpk_registry)
target_link_libraries(mlpk_cli PUBLIC ${for_both})
mlpk_layer(mlpk_cli . ${for_both} ${for_mlpack})

add_executable(mlpack-compiler program/full.cpp)
target_link_libraries(mlpack-compiler PRIVATE mlpk_cli ${for_mlpack} mlpk::llvm)

# `mlpack image` copies mlpack-runtime and every shared library that it names. Of the packager, these two have only
# the table of targets.
add_executable(mlpack-runtime program/runtime.cpp)
add_executable(mlpack program/front.cpp)
foreach(program mlpack-runtime mlpack)
  target_link_libraries(${program} PRIVATE mlpk_cli)
  target_link_options(${program} PRIVATE LINKER:--as-needed LINKER:--gc-sections)
  if(NOT MLPK_SANITIZE AND NOT CMAKE_BUILD_TYPE MATCHES "Deb")
    target_link_options(${program} PRIVATE LINKER:--strip-all)
  endif()
endforeach()
add_dependencies(mlpack mlpack-runtime mlpack-compiler)
# What depends on the command is made again when the compiler changes.
set_property(TARGET mlpack PROPERTY LINK_DEPENDS $<TARGET_FILE:mlpack-compiler>)

# What users get, without the tests and the tools for developers.
add_custom_target(product DEPENDS mlpack mlpack-runtime mlpk_loader mlpk_loader_shared mlpk_session_shared)
