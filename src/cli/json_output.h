// What --json prints.
#pragma once

#include <fmt/format.h>

#include "base/json.h"

namespace convoy {

inline void print_json(const nlohmann::json& value) { fmt::print("{}\n", as_json(value)); }

}  // namespace convoy
