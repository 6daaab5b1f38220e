// Reads delimited text as spreadsheets save it.
#pragma once

#include <string>
#include <vector>

namespace convoy {

struct CsvRow {
  std::size_t line = 0;  // from 1
  std::vector<std::string> cells;

  // Empty beyond the end.
  const std::string& cell(std::size_t column) const {
    static const std::string kNone;
    return column < cells.size() ? cells[column] : kNone;
  }
};

// Finds the delimiter. Cells are trimmed, and empty rows left out. Throws Damage.
std::vector<CsvRow> parse_csv(std::string_view text);

}  // namespace convoy
