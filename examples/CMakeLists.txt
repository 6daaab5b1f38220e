add_executable(example_train train.cpp)
target_link_libraries(example_train PRIVATE convoy::api)
