# `cpack` in the build folder writes mlpack-aot_VERSION_ARCHITECTURE.deb, which holds every component.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The mlpack-aot maintainers" CACHE STRING "The .deb's Maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "ahead-of-time compiler and packager for trained models")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The mlpack command compiles an ONNX or TFLite model into a static library for
programs, plugins and firmware, and signs, publishes and serves the result.
The loader library opens such a package at run time.
.
This is not the mlpack machine-learning library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebLayout.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# The libraries in Depends are read off the programs. Push and pull open libcurl only when they run.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libcurl4")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gcc | c-compiler, cmake (>= 3.25), libarchive-dev, libfmt-dev, libssl-dev")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

include(CPack)
