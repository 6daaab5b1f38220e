convoy_module(cli LINKS cxxopts::cxxopts nlohmann_json::nlohmann_json)
convoy_optimise_lightly(cli)

add_library(convoy_main OBJECT main.cpp)
target_link_libraries(convoy_main PRIVATE convoy_cli)

add_executable(convoy $<TARGET_OBJECTS:convoy_main>)
target_link_libraries(convoy PRIVATE convoy_cli)
# The exported names are for stack traces.
set_target_properties(convoy PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(CONVOY_HAS_CUDA)
  set_target_properties(convoy PROPERTIES BUILD_RPATH "${CONVOY_CXX_LIBRARY_FOLDER}")
endif()
configure_file(${PROJECT_SOURCE_DIR}/slurm/convoy-until-done ${PROJECT_BINARY_DIR} COPYONLY)
configure_file(${PROJECT_SOURCE_DIR}/python/convoy/wandb_follower.py ${PROJECT_BINARY_DIR}/convoy-wandb COPYONLY)
