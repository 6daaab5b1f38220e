// JSON text from values whose strings need not be UTF-8, as file names are not.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace convoy {

inline std::string as_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace convoy
