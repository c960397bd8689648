# Run by CPack on the staged tree: what Debian has otherwise than `cmake --install`.
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)

# Its zsh reads site-functions only under /usr/local.
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)

file(GLOB pages ${share}/man/man1/*.1)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)

file(WRITE ${share}/doc/mlpack-aot/copyright
     "mlpack-aot is under the Apache License 2.0: see /usr/share/common-licenses/Apache-2.0.\n"
     "What it generates or copies into a package is under 0BSD.\n")

# The notices of what is compiled into the programs.
foreach(package libarchive-dev libcli11-dev libeigen3-dev libflatbuffers-dev llvm-19-dev libprotozero-dev
                nlohmann-json3-dev)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(COPY_FILE /usr/share/doc/${package}/copyright ${share}/doc/mlpack-aot/copyright.${package})
  endif()
endforeach()
