// Numbers as spreadsheets write them: with a decimal point or comma, and perhaps thousands apart.
#pragma once

#include <optional>
#include <string_view>

namespace convoy {

// Nothing unless it is a number with that `decimal` mark, which is a point or a comma.
std::optional<double> read_number(std::string_view cell, char decimal);

inline bool may_be_number(std::string_view cell) {
  return read_number(cell, '.') || read_number(cell, ',');
}

}  // namespace convoy
