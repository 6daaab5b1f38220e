# `cmake --install`, and `cpack` for a .deb.
include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATADIR}/convoy)

# Libraries from modules or conda are found where the build found them.
set_target_properties(convoy PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS convoy)
install(PROGRAMS slurm/convoy-until-done TYPE BIN)
install(PROGRAMS scripts/convoy_wandb.py TYPE BIN RENAME convoy-wandb)
install(DIRECTORY recipes slurm DESTINATION ${share} USE_SOURCE_PERMISSIONS)
install(PROGRAMS datasets/download DESTINATION ${share}/datasets)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Convoy developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Trains ResNets and other CNNs on Slurm clusters")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
include(CPack)
