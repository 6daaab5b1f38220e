#include "data/pack/numbers.h"

#include <algorithm>

#include "base/text.h"

namespace convoy {

std::optional<double> read_number(std::string_view cell, char decimal) {
  constexpr std::string_view kMinus = "\u2212";
  cell = trimmed(cell);
  const bool negative = cell.starts_with('-') || cell.starts_with(kMinus);
  cell.remove_prefix(cell.starts_with(kMinus)            ? kMinus.size()
                     : negative || cell.starts_with('+') ? 1
                                                         : 0);
  const char thousands = decimal == '.' ? ',' : '.';
  std::string plain(cell);
  if (plain.find(thousands) != std::string::npos) {
    const std::size_t whole = std::min(plain.find(decimal), plain.size());
    for (std::size_t i = 0; i < plain.size(); ++i) {
      const bool is_due = i > 0 && i < whole && (whole - i) % 4 == 0;
      if ((plain[i] == thousands) != is_due || whole % 4 == 0 || plain.front() == '0') {
        return std::nullopt;
      }
    }
    std::erase(plain, thousands);
  }
  std::ranges::replace(plain, ',', '.');
  const std::optional<double> value =
      plain.starts_with('-') ? std::nullopt : parse_number<double>(plain);
  return value && negative ? -*value : value;
}

}  // namespace convoy
