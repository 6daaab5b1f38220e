// Reads delimited text as spreadsheets save it.
#pragma once

#include <string>
#include <vector>

#include "image/image.h"

namespace convoy {

struct CsvRow {
  std::size_t line = 0;  // from 1
  std::vector<std::string> cells;

  const std::string& cell(std::size_t column) const;  // empty beyond the end
};

// Finds the delimiter. Cells are trimmed, and empty rows left out. Throws Damage.
std::vector<CsvRow> parse_csv(ByteSpan file);

}  // namespace convoy
