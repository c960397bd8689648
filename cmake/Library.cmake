# mlpk_library(NAME FOLDER [USES library...]) makes the static library mlpk_NAME from the C++ files
# directly in FOLDER, and makes that folder a layer. Headers are included by their path from the repository's root.
function(mlpk_library name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "USES")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(mlpk_${name} STATIC ${sources})
  target_include_directories(mlpk_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(mlpk_${name} PUBLIC fmt::fmt ${arg_USES})
  mlpk_layer(mlpk_${name} ${folder} ${arg_USES})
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
endfunction()
