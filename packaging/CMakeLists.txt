# What is installed, and the .deb. packaging/build makes each package.
include(GNUInstallDirs)

set(generated "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_command(
  OUTPUT gpuenv.1.gz gpuenv.bash _gpuenv gpuenv.fish
  COMMAND gpuenv manpage > gpuenv.1
  COMMAND gzip -9nf gpuenv.1
  COMMAND gpuenv completion bash > gpuenv.bash
  COMMAND gpuenv completion zsh > _gpuenv
  COMMAND gpuenv completion fish > gpuenv.fish
  DEPENDS gpuenv
  COMMENT "Writing the manual page and the completions")
add_custom_target(extras ALL DEPENDS gpuenv.1.gz)

# `bin` and `root` are folders of one tree, with `bin` directly beneath `root` once it is installed.
function(gpuenv_install component bin root zsh)
  set(part COMPONENT ${component} ${ARGN})
  set(share "${root}/share")
  install(TARGETS gpuenv DESTINATION "${bin}" ${part})
  install(FILES "${generated}/gpuenv.1.gz" DESTINATION "${share}/man/man1" ${part})
  install(FILES "${generated}/gpuenv.bash" RENAME gpuenv
          DESTINATION "${share}/bash-completion/completions" ${part})
  install(FILES "${generated}/_gpuenv" DESTINATION "${share}/zsh/${zsh}" ${part})
  install(FILES "${generated}/gpuenv.fish" DESTINATION "${share}/fish/vendor_completions.d" ${part})
  install(FILES ../README.md DESTINATION "${share}/doc/gpuenv" ${part})
  install(FILES ../LICENSE RENAME copyright DESTINATION "${share}/doc/gpuenv" ${part})
  install(DIRECTORY ../docs DESTINATION "${share}/doc/gpuenv" ${part})
  if(GPUENV_BUNDLE)
    install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
      WORKING_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\"
      COMMAND \"${CMAKE_CURRENT_SOURCE_DIR}/bundle\" \"${GPUENV_BUNDLE}\" \"${bin}/gpuenv\" \"${root}\")" ${part})
  endif()
endfunction()

gpuenv_install(program bin . site-functions)
gpuenv_install(deb bin . vendor-completions EXCLUDE_FROM_ALL)
if(SKBUILD)
  gpuenv_install(wheel "${SKBUILD_SCRIPTS_DIR}" "${SKBUILD_DATA_DIR}" site-functions EXCLUDE_FROM_ALL)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};gpuenv;deb;/")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gpuenv project")
set(CPACK_PACKAGE_DESCRIPTION
    "Name a framework version, and gpuenv installs the CUDA, cuDNN or ROCm libraries
that it needs into a folder of the user's, and proves that they work.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libcurl is opened at run time, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4 (>= 7.66), ca-certificates")
include(CPack)
