# mlpk_library(NAME FOLDER [USES library...]) makes the static library mlpk_NAME from the C++ files
# directly in FOLDER and in FOLDER/generated, and makes that folder a layer. Headers are included by their path from
# the repository's root.
function(mlpk_library name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "USES")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/generated/*.cpp)
  add_library(mlpk_${name} STATIC ${sources})
  target_include_directories(mlpk_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(mlpk_${name} PUBLIC fmt::fmt ${arg_USES})
  mlpk_layer(mlpk_${name} ${folder} ${arg_USES})
  mlpk_reuse_headers(mlpk_${name})
endfunction()

# Parsing the same headers again would be half of a build's time. mlpk_precompile(NAME header...) parses them once,
# with the standard ones, for the libraries that are added from then on in this folder and those below it.
function(mlpk_precompile name)
  if(MLPK_LOADER_ONLY OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    return()
  endif()
  set(standard algorithm array chrono cmath deque filesystem functional map memory numeric optional set span string
               variant vector fmt/format.h)
  list(TRANSFORM standard REPLACE ".+" "<\\0>")
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(CONFIGURE OUTPUT ${name}_headers.cpp CONTENT "")
  add_library(mlpk_${name}_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}_headers.cpp)
  target_include_directories(mlpk_${name}_headers PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(mlpk_${name}_headers PRIVATE fmt::fmt)
  target_precompile_headers(mlpk_${name}_headers PRIVATE ${standard} ${ARGN})
  # Without a time in it, ccache can keep it.
  target_compile_options(mlpk_${name}_headers PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  set(MLPK_HEADERS mlpk_${name}_headers PARENT_SCOPE)
endfunction()

function(mlpk_reuse_headers target)
  if(MLPK_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${MLPK_HEADERS})
  endif()
endfunction()

# mlpk_embed(TARGET FUNCTION FILE...) adds to TARGET the function
#   std::string_view mlpk::FUNCTION(std::string_view file_name)
# which returns the text of one of the FILEs, or an empty view for any other name.
function(mlpk_embed target function)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  list(JOIN ARGN "|" files)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DFILES=${files} -DOUTPUT=${output} -P
            ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_property(SOURCE ${output} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
