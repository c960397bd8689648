# What `cmake --install` copies. An installed tree holds no path of its own, so it may be moved. The components:
#
#   command       mlpack, mlpack-compiler, mlpack-publish, the man page, completions and the manual
#   runtime       mlpack-runtime, which `mlpack image` looks for beside itself
#   loader        the shared loader library
#   session       the library for lazy linking, which needs LLVM
#   development   headers, the static loader, the CMake package and the pkg-config files
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(staged ${PROJECT_BINARY_DIR}/installed)
set(cmake_package ${CMAKE_INSTALL_DATADIR}/cmake/mlpack-aot)  # not under lib/, so that cross builds find it

install(TARGETS mlpk_loader_shared LIBRARY COMPONENT loader NAMELINK_COMPONENT development)
install(TARGETS mlpk_loader ARCHIVE COMPONENT development)
install(DIRECTORY runtime/core/include/ runtime/loader/include/ TYPE INCLUDE COMPONENT development)

# What a program links besides libmlpk_loader.a.
set(static_needs archive crypto fmt)
set(static_system_flags -lstdc++ -lm -ldl -pthread)

configure_package_config_file(
  cmake/installed/mlpack-aot-config.cmake.in ${staged}/mlpack-aot-config.cmake
  INSTALL_DESTINATION ${cmake_package}
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(${staged}/mlpack-aot-config-version.cmake COMPATIBILITY SameMajorVersion
                                 ARCH_INDEPENDENT)
install(FILES ${staged}/mlpack-aot-config.cmake ${staged}/mlpack-aot-config-version.cmake cmake/AddModel.cmake
        DESTINATION ${cmake_package} COMPONENT development)

file(RELATIVE_PATH pkgconfig_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM static_needs PREPEND -l OUTPUT_VARIABLE pkgconfig_private)
string(JOIN " " pkgconfig_private ${pkgconfig_private} ${static_system_flags})
configure_file(cmake/installed/mlpack-aot.pc.in ${staged}/mlpack-aot.pc @ONLY)
install(FILES ${staged}/mlpack-aot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

if(MLPK_LOADER_ONLY)
  return()
endif()

install(TARGETS mlpk_session_shared LIBRARY COMPONENT session NAMELINK_COMPONENT development OPTIONAL)
set_property(TARGET mlpk_session_shared PROPERTY INSTALL_RPATH $ORIGIN)
install(DIRECTORY runtime/jit/include/ TYPE INCLUDE COMPONENT development)
configure_file(cmake/installed/mlpack-aot-session.pc.in ${staged}/mlpack-aot-session.pc @ONLY)
install(FILES ${staged}/mlpack-aot-session.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

install(TARGETS mlpack mlpack-compiler RUNTIME COMPONENT command)
install(TARGETS mlpack-runtime RUNTIME COMPONENT runtime)
configure_file(scripts/publish ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mlpack-publish COPYONLY)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mlpack-publish TYPE BIN COMPONENT command)
install(DIRECTORY .github/actions/mlpack-publish DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples/ci COMPONENT command)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md SECURITY.md LICENSE TYPE DOC COMPONENT command)
install(DIRECTORY docs examples TYPE DOC COMPONENT command USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE PATTERN *.mlpk EXCLUDE)

# Debian's LLVM is also in the system's library folder. Any other has to be named.
if(NOT MLPK_LLVM_ROOT STREQUAL "/usr/lib/llvm-19")
  set_property(TARGET mlpk_session_shared APPEND PROPERTY INSTALL_RPATH ${MLPK_LLVM_ROOT}/lib)
endif()

# install_printed(FILE FOLDER ARGUMENT...) installs as FOLDER/FILE what `mlpack ARGUMENT...` prints.
add_custom_target(mlpk_manual ALL)
add_dependencies(product mlpk_manual)
function(install_printed file folder)
  add_custom_command(OUTPUT ${staged}/${file} COMMAND mlpack ${ARGN} > ${staged}/${file} DEPENDS mlpack VERBATIM)
  target_sources(mlpk_manual PRIVATE ${staged}/${file})
  install(FILES ${staged}/${file} DESTINATION ${folder} COMPONENT command)
endfunction()

install_printed(mlpack.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
install_printed(mlpack ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
install_printed(_mlpack ${CMAKE_INSTALL_DATADIR}/zsh/site-functions completion zsh)
install_printed(mlpack.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d completion fish)
file(CONFIGURE OUTPUT ${staged}/other.1 CONTENT ".so man1/mlpack.1\n")
foreach(program mlpack-compiler mlpack-runtime mlpack-publish)
  install(FILES ${staged}/other.1 RENAME ${program}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT command)
endforeach()

include(cmake/Deb.cmake)
