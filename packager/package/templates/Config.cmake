# With the unpacked folder in CMAKE_PREFIX_PATH:
#
#   find_package(@NAME@ REQUIRED)
#   target_link_libraries(app PRIVATE @NAME@::@NAME@)
#
# The library is that of the first target for CMAKE_SYSTEM_NAME and CMAKE_SYSTEM_PROCESSOR, or else of the one
# that CMAKE_SYSTEM_PROCESSOR names, as in cortex-m4. Set @NAME@_TARGET to choose another.
# SPDX-License-Identifier: 0BSD

set(@NAME@_TARGETS @TARGETS@)
set(_@NAME@_processors @PROCESSORS@)
if(@NAME@_TARGET)
  set(_@NAME@_wanted ${@NAME@_TARGET})
  list(FIND @NAME@_TARGETS "${_@NAME@_wanted}" _@NAME@_index)
else()
  string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}" _@NAME@_wanted)
  if(CMAKE_OSX_ARCHITECTURES)
    set(_@NAME@_wanted "${CMAKE_OSX_ARCHITECTURES}")
  endif()
  string(REGEX REPLACE "^armv[78](l|-a)?$" arm _@NAME@_wanted "${_@NAME@_wanted}")
  string(REPLACE amd64 x86_64 _@NAME@_wanted "${_@NAME@_wanted}")
  string(REPLACE arm64 aarch64 _@NAME@_wanted "${_@NAME@_wanted}")
  string(TOLOWER "${CMAKE_SYSTEM_NAME}" _@NAME@_system)
  list(FIND _@NAME@_processors "${_@NAME@_system}-${_@NAME@_wanted}" _@NAME@_index)
  foreach(_@NAME@_list @NAME@_TARGETS _@NAME@_processors)
    if(_@NAME@_index EQUAL -1)
      list(FIND ${_@NAME@_list} "${_@NAME@_wanted}" _@NAME@_index)
    endif()
  endforeach()
endif()
if(_@NAME@_index EQUAL -1)
  set(@NAME@_FOUND FALSE)
  set(@NAME@_NOT_FOUND_MESSAGE
      "@NAME@ has no code for '${_@NAME@_wanted}'. Set @NAME@_TARGET to one of: @TARGETS@")
  return()
endif()
list(GET @NAME@_TARGETS ${_@NAME@_index} _@NAME@_target)

get_filename_component(_@NAME@_root "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(@NAME@_INCLUDE_DIRS "${_@NAME@_root}/include")
set(@NAME@_LIBRARIES @NAME@::@NAME@)
if(NOT TARGET @NAME@::@NAME@)
  add_library(@NAME@::@NAME@ STATIC IMPORTED)
  set_target_properties(
    @NAME@::@NAME@ PROPERTIES IMPORTED_LOCATION "${_@NAME@_root}/targets/${_@NAME@_target}/lib@NAME@.a"
                              INTERFACE_INCLUDE_DIRECTORIES "${@NAME@_INCLUDE_DIRS}")
endif()
