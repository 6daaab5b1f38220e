convoy_module(base LINKS Iconv::Iconv nlohmann_json::nlohmann_json)
target_link_libraries(convoy_base PUBLIC fmt::fmt Threads::Threads tomlplusplus::tomlplusplus)
