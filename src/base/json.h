// JSON text from values whose strings need not be UTF-8, as file names are not.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace convoy {

inline std::string as_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Nothing if the text is not such a record.
template <class Record>
std::optional<Record> parse_record(const std::string& text) {
  try {
    return nlohmann::json::parse(text).get<Record>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace convoy
