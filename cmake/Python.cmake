# The Python package: in the build folder, for PYTHONPATH=build/python, and in a wheel.
set(package ${PROJECT_BINARY_DIR}/python/convoy)
file(MAKE_DIRECTORY ${package} ${PROJECT_BINARY_DIR}/python/bin)
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/convoy
  ${PROJECT_SOURCE_DIR}/python/convoy/[a-z]* ${PROJECT_SOURCE_DIR}/python/convoy/__init__.py)
foreach(part IN LISTS parts)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/convoy/${part} ${package}/${part} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../convoy ${PROJECT_BINARY_DIR}/python/bin/convoy SYMBOLIC)

# Without the variables of a job that the build may be running in.
add_custom_command(OUTPUT ${package}/keywords.py DEPENDS convoy VERBATIM
  COMMAND sh -c "env -i LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" \"$0\" --python-keywords >\"$1\""
    $<TARGET_FILE:convoy> ${package}/keywords.py)
add_custom_target(convoy_python ALL DEPENDS ${package}/keywords.py)

if(NOT SKBUILD)
  return()
endif()

# pip lays a wheel's scripts and data out as `cmake --install` does, so the program finds its parts.
install(FILES ${package}/keywords.py DESTINATION convoy)
install(PROGRAMS $<TARGET_FILE:convoy> slurm/convoy-until-done slurm/convoy-mounts
  DESTINATION ${SKBUILD_SCRIPTS_DIR})
if(CONVOY_HAS_CUDA)
  install(PROGRAMS $<TARGET_FILE:convoy_cuda> DESTINATION ${SKBUILD_DATA_DIR}/lib/convoy)
endif()
install(DIRECTORY recipes slurm DESTINATION ${SKBUILD_DATA_DIR}/share/convoy USE_SOURCE_PERMISSIONS)
install(PROGRAMS datasets/download DESTINATION ${SKBUILD_DATA_DIR}/share/convoy/datasets)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
  [[${PROJECT_SOURCE_DIR}/python/carry-libraries]] [[${SKBUILD_SCRIPTS_DIR}/convoy]]
  [[${SKBUILD_DATA_DIR}/lib/convoy]])")
