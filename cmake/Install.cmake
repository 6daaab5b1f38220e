# `cmake --install`, and `cpack` for a .deb.
include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATADIR}/convoy)

# The program finds its recipes from its own place, so that a prefix can be moved.
file(RELATIVE_PATH recipes ${CMAKE_INSTALL_FULL_BINDIR}
  ${CMAKE_INSTALL_FULL_DATADIR}/convoy/recipes)
target_compile_definitions(convoy_run_spec PRIVATE CONVOY_RECIPES_FROM_BIN="${recipes}")
if(NOT PROJECT_BINARY_DIR STREQUAL PROJECT_SOURCE_DIR)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/recipes ${PROJECT_BINARY_DIR}/recipes SYMBOLIC)
endif()

if(SKBUILD)
  return()
endif()

# They are copied as they are, and find libraries from modules or conda where the build found them.
# install(TARGETS) would pad the build's search path with empty entries, which mean the current folder.
install(PROGRAMS $<TARGET_FILE:convoy> TYPE BIN)
if(CONVOY_HAS_CUDA)
  install(PROGRAMS $<TARGET_FILE:convoy_cuda> DESTINATION ${CONVOY_MODULE_FOLDER})
endif()
install(FILES scripts/completion.bash RENAME convoy
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY recipes DESTINATION ${share})
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# These need Slurm's commands, Python or curl, so an image leaves the component out.
install(PROGRAMS slurm/convoy-until-done slurm/convoy-mounts TYPE BIN COMPONENT host)
install(PROGRAMS python/convoy/wandb_follower.py TYPE BIN RENAME convoy-wandb COMPONENT host)
install(DIRECTORY slurm DESTINATION ${share} USE_SOURCE_PERMISSIONS COMPONENT host)
install(PROGRAMS datasets/download DESTINATION ${share}/datasets COMPONENT host)
configure_file(slurm/convoy-mounts ${PROJECT_BINARY_DIR} COPYONLY)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Convoy developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Trains ResNets and other CNNs on Slurm clusters")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openmpi-bin, ca-certificates")
include(CPack)
