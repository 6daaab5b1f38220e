// Warnings and errors, on standard error.
#pragma once

#include <fmt/format.h>
#include <string_view>

namespace convoy {

inline void warn(std::string_view message) { fmt::print(stderr, "convoy: warning: {}\n", message); }
inline void print_error(std::string_view message) {
  fmt::print(stderr, "convoy: error: {}\n", message);
}

}  // namespace convoy
