# What `cmake --install` lays out, and the Debian package of the same. hetq finds its parts from its
# own path, so the folders are fixed and the whole may be moved.
install(TARGETS hetq DESTINATION bin)
install(TARGETS hetq-system hetq-serve hetq_hook_module DESTINATION libexec/hetq)
if(HETQ_REDFISH)
  install(TARGETS hetq-redfish DESTINATION libexec/hetq)
endif()
install(PROGRAMS packaging/pool-host DESTINATION libexec/hetq)
install(DIRECTORY "${PROJECT_BINARY_DIR}/install/slurm" DESTINATION libexec/hetq)
install(DIRECTORY examples DESTINATION share/hetq USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs DESTINATION share/doc/hetq)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/hetq)
install(FILES packaging/completion/hetq DESTINATION share/bash-completion/completions)
install(FILES packaging/completion/_hetq DESTINATION share/zsh/site-functions)

add_custom_command(
  OUTPUT "${PROJECT_BINARY_DIR}/man1/hetq.1"
  COMMAND hetq write-man-pages "${PROJECT_BINARY_DIR}/man1"
  DEPENDS hetq)
add_custom_target(hetq_man ALL DEPENDS "${PROJECT_BINARY_DIR}/man1/hetq.1")
install(DIRECTORY "${PROJECT_BINARY_DIR}/man1" DESTINATION share/man)

# The units get the prefix that the install is really given.
install(CODE "set(packaging \"${PROJECT_SOURCE_DIR}/packaging\")")
install(CODE [[
foreach(unit hetq hetq-serve)
  file(READ "${packaging}/${unit}.service" text)
  string(REPLACE "/usr/local" "${CMAKE_INSTALL_PREFIX}" text "${text}")
  file(WRITE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/systemd/system/${unit}.service" "${text}")
endforeach()
]])

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/debian_layout.cmake")
set(CPACK_PACKAGE_CONTACT "The hetq project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runs jobs on mixed GPU hardware, by what they need")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "hetq finds the GPUs that can run a job, says when it will finish on each,
and runs it: on one machine with its own queue, or through Slurm.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "slurm-client, hwloc, openssh-client")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  "${PROJECT_SOURCE_DIR}/packaging/debian/postinst" "${PROJECT_SOURCE_DIR}/packaging/debian/prerm")
include(CPack)
