# What `cmake --install` puts in place, and the packages that CPack makes of it.
# The folders are the same on every system, since the gateway finds its worker at ../lib/psmgate.
get_property(modules GLOBAL PROPERTY PSMGATE_MODULES)
install(TARGETS psmgate DESTINATION bin)
install(TARGETS psmgate-worker ${modules} DESTINATION lib/psmgate)
install(FILES ../cli/psmgate.bash DESTINATION share/bash-completion/completions RENAME psmgate)

# The unit names the program by its full path, which is known only when it is installed.
install(CODE "
  configure_file(${CMAKE_CURRENT_SOURCE_DIR}/psmgate.service.in
                 ${CMAKE_CURRENT_BINARY_DIR}/psmgate.service @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/psmgate.service DESTINATION lib/systemd/system)

function(install_compressed file folder)
  get_filename_component(name ${file} NAME)
  set(compressed ${CMAKE_CURRENT_BINARY_DIR}/${name}.gz)
  add_custom_command(OUTPUT ${compressed} DEPENDS ${file} COMMAND gzip -9nc ${file} >${compressed})
  add_custom_target(compressed_${name} ALL DEPENDS ${compressed})
  install(FILES ${compressed} DESTINATION ${folder})
endfunction()

set(docs share/doc/psmgate)
install_compressed(${PROJECT_SOURCE_DIR}/cli/psmgate.1 share/man/man1)
install(FILES ../LICENSE DESTINATION ${docs} RENAME copyright)
install(FILES ../README.md ../openapi.yaml DESTINATION ${docs})
install(DIRECTORY ../docs DESTINATION ${docs})
install(DIRECTORY ../web/vendor/ DESTINATION ${docs}/licenses FILES_MATCHING PATTERN *.LICENSE)
install(FILES psmgate.ini compose.yaml kubernetes.yaml DESTINATION ${docs}/examples)
install(FILES users.conf DESTINATION share/psmgate)
install(DIRECTORY slurm DESTINATION share/psmgate USE_SOURCE_PERMISSIONS)
install(DIRECTORY monitoring slurm DESTINATION ${docs}/examples USE_SOURCE_PERMISSIONS)

set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/package)
set(CPACK_PACKAGE_VENDOR "The psmgate authors")
set(CPACK_PACKAGE_CONTACT "The psmgate authors" CACHE STRING
    "Who answers for the packages, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gateway for clusters on Omni-Path and similar fabrics")
set(CPACK_PACKAGE_DESCRIPTION
    "One gateway runs on each node. It moves files between nodes over PSM2 or
libfabric, resolves names to fabric addresses and paths, and publishes
adapter and congestion telemetry, through REST, a dashboard and Prometheus.")
set(CPACK_PACKAGING_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "curl, libopasadb1")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE BSD-3-Clause)
set(CPACK_RPM_PACKAGE_GROUP "System Environment/Daemons")
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_PACKAGE_REQUIRES_POST /usr/sbin/useradd)
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/systemd /usr/lib/systemd/system
    /usr/share/man /usr/share/man/man1 /usr/share/bash-completion
    /usr/share/bash-completion/completions)

set(CPACK_GENERATOR DEB)
include(CPack)
