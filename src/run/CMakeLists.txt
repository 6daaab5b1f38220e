set(json nlohmann_json::nlohmann_json)
convoy_module(run/comm LINKS MPI::MPI_CXX)
if(CONVOY_HAS_SODIUM)
  convoy_module(run/comm/tcp LINKS SODIUM::SODIUM OPTIONAL GLOO mesh.cpp)
else()
  convoy_absent_module(run/comm/tcp without_sodium.cpp)
endif()
convoy_module(run/launch LINKS ${json} ${CMAKE_DL_LIBS})
convoy_module(run/checkpoint LINKS ${json} XXHASH::XXHASH)
convoy_module(run/hub OPTIONAL CURL client.cpp)
convoy_module(run/weights LINKS ${json} XXHASH::XXHASH OPTIONAL ARCHIVE zip.cpp)
convoy_module(run/metrics)
convoy_module(run/report LINKS ${json} OPTIONAL PROTOBUF event_file.cpp)
if(CONVOY_HAS_PROTOBUF)
  # While configuring, so that the linter, which builds nothing, has the header too.
  set(proto ${CMAKE_CURRENT_SOURCE_DIR}/report/event.proto)
  set(generated ${PROJECT_BINARY_DIR}/generated/protobuf)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${proto})
  file(MAKE_DIRECTORY ${generated}/fresh)
  execute_process(COMMAND ${PROTOC} --cpp_out=${generated}/fresh -I${CMAKE_CURRENT_SOURCE_DIR}/report ${proto}
    COMMAND_ERROR_IS_FATAL ANY)
  foreach(file event.pb.h event.pb.cc)
    file(COPY_FILE ${generated}/fresh/${file} ${generated}/${file} ONLY_IF_DIFFERENT)
  endforeach()
  add_library(convoy_event_proto STATIC ${generated}/event.pb.cc)
  set_target_properties(convoy_event_proto PROPERTIES UNITY_BUILD OFF)
  target_include_directories(convoy_event_proto SYSTEM PUBLIC ${generated})
  target_link_libraries(convoy_event_proto PUBLIC PROTOBUF::PROTOBUF)
  target_link_libraries(convoy_run_report PRIVATE convoy_event_proto)
endif()
convoy_module(run/train LINKS ${CMAKE_DL_LIBS})
convoy_module(run/spec)
convoy_module(run/setup LINKS ${json} convoy_commit)
convoy_module(run/api LINKS ${json})
convoy_optimise_lightly(
  run_launch run_checkpoint run_hub run_weights run_report run_spec run_setup run_api)

# It alone is compiled again for each commit.
set_source_files_properties(setup/build_info.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS "CONVOY_VERSION=\"${PROJECT_VERSION}\";CONVOY_BACKENDS=\"${CONVOY_BACKENDS}\";CONVOY_TRANSPORTS=\"${CONVOY_TRANSPORTS}\"")

# What other programs link.
add_library(convoy::api ALIAS convoy_run_api)
