# The layering. Each folder belongs to a target, and may include headers only from the folders of the targets that
# this one uses. A target can use only those that were defined before it, so there are no cycles.

# mlpk_layer(TARGET FOLDER [library...]) gives FOLDER to TARGET, with those of its subfolders that have no target.
function(mlpk_layer target folder)
  get_filename_component(folder ${folder} ABSOLUTE)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
  set(reach ${folder})
  list(FILTER ARGN INCLUDE REGEX "^mlpk_")
  foreach(used IN LISTS ARGN)
    if(NOT TARGET ${used})
      message(FATAL_ERROR "${target} uses ${used}, which is defined after it")
    endif()
    get_property(theirs TARGET ${used} PROPERTY MLPK_REACH)
    list(APPEND reach ${theirs})
  endforeach()
  list(REMOVE_DUPLICATES reach)
  set_property(TARGET ${target} PROPERTY MLPK_REACH ${reach})
  list(JOIN reach "," reach)
  set_property(GLOBAL APPEND PROPERTY MLPK_LAYERS ${reach})
endfunction()

# Adds the target `layers`, which fails the build on an include that the layering forbids.
function(mlpk_check_layers)
  get_property(layers GLOBAL PROPERTY MLPK_LAYERS)
  list(JOIN layers "|" layers)
  add_custom_target(
    layers ALL
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DLAYERS=${layers} -P
            ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake
    COMMENT "Checking the layering"
    VERBATIM)
endfunction()
