// What a sample of a column's cells is like.
#pragma once

#include <cmath>

#include "base/text.h"
#include "data/pack/numbers.h"
#include "datasets/columns.h"
#include "datasets/tables/table.h"
#include "datasets/words.h"

namespace convoy {

inline constexpr std::size_t kSampledRows = 2000;

inline bool is_on(std::string_view cell) {
  return parse_number<double>(cell) == 1 || plain_label(cell) == "1" || is_among(cell, {"true"});
}
inline bool is_off(std::string_view cell) {
  return cell.empty() || parse_number<double>(cell) == 0 || plain_label(cell) == "0" ||
         is_among(cell, {"false"});
}

struct Profile {
  static constexpr std::size_t kFewRows = 8;  // which may all differ by chance

  Profile(const Column& own, std::size_t rows) : column(own) {
    std::optional<double> before;
    for (const std::size_t row : spread_rows(rows, kSampledRows)) {
      const std::string_view cell = own.at(row);
      const std::optional<double> number = parse_number<double>(cell);
      ++sampled;
      values.insert(cell);
      flags += is_on(cell) || is_off(cell) ? 1 : 0;
      has_others = has_others || (number && std::isfinite(*number) && *number != 0 && *number != 1);
      numbers = numbers && number;
      amounts += may_be_number(cell) ? 1 : 0;
      rises = rises && number && (!before || *number > *before);
      before = number;
    }
  }

  bool is_empty() const { return values.size() == 1 && values.begin()->empty(); }
  // A stray word does not change that, and is refused when it is read.
  bool is_binary() const { return !has_others && 10 * flags > 9 * sampled; }
  bool has_amounts() const { return 2 * amounts > sampled; }
  bool all_differ() const { return values.size() == sampled && (sampled >= kFewRows || rises); }

  Column column;
  std::size_t sampled = 0;
  std::set<std::string_view> values;
  std::size_t flags = 0;    // cells that are on or off
  bool has_others = false;  // numbers
  std::size_t amounts = 0;  // cells that could be a regression's
  bool numbers = true;
  bool rises = true;
};

}  // namespace convoy
