#include "datasets/csv.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

std::string without_padding(std::string_view cell) {
  constexpr std::string_view kHardSpace = "\xc2\xa0";
  for (cell = trimmed(cell); cell.starts_with(kHardSpace) || cell.ends_with(kHardSpace);
       cell = trimmed(cell)) {
    cell.starts_with(kHardSpace) ? cell.remove_prefix(2) : cell.remove_suffix(2);
  }
  return std::string(cell);
}

// `unclosed` gets the line of a quote that never ends.
std::vector<CsvRow> split_rows(std::string_view text, char delimiter, std::size_t& unclosed) {
  std::vector<CsvRow> rows;
  CsvRow row{1};
  std::string cell;
  bool quoted = false;
  for (std::size_t at = 0, line = 1; at <= text.size(); ++at) {
    const char letter = at < text.size() ? text[at] : '\n';
    line += letter == '\n' ? 1 : 0;
    if (letter == '"' && quoted && text.substr(at + 1).starts_with('"')) {
      cell += text[++at];
    } else if (letter == '"' && (quoted || trimmed(cell).empty())) {
      quoted = !quoted;
    } else if (quoted || (letter != delimiter && letter != '\n')) {
      cell += letter;
    } else if (letter != ' ' || !cell.empty()) {
      row.cells.push_back(without_padding(std::exchange(cell, {})));
    }
    if (letter == '\n' && !quoted) {
      while (!row.cells.empty() && row.cells.back().empty()) {
        row.cells.pop_back();
      }
      if (CsvRow done = std::exchange(row, {line}); !done.cells.empty()) {
        rows.push_back(std::move(done));
      }
    }
  }
  unclosed = quoted ? row.line : 0;
  return rows;
}

// The one that cuts the most rows into the same number of cells. Names often hold spaces, so a
// space counts only if nothing else cuts half of the rows.
char find_delimiter(std::string_view text) {
  char best = ' ';
  std::size_t most = 0;
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    std::size_t unclosed = 0;
    const std::vector<CsvRow> rows = split_rows(text.substr(0, 1 << 16), delimiter, unclosed);
    std::map<std::size_t, std::size_t> widths;
    for (const CsvRow& row : rows) {
      const std::size_t count = ++widths[row.cells.size()];
      if (row.cells.size() > 1 && count > most && (3 * count > rows.size() || count > 10)) {
        best = delimiter;
        most = count;
      }
    }
  }
  return best;
}

}  // namespace

const std::string& CsvRow::cell(std::size_t column) const {
  static const std::string kNone;
  return column < cells.size() ? cells[column] : kNone;
}

std::vector<CsvRow> parse_csv(ByteSpan file) {
  const std::string text = decode_text(as_text(file));
  const bool announced = text.starts_with("sep=") && text.find('\n') == 5;  // Excel's own way
  std::size_t unclosed = 0;
  std::vector<CsvRow> rows = split_rows(text, announced ? text[4] : find_delimiter(text), unclosed);
  if (unclosed > 0) {
    throw Damage("a quote in line {} is never closed", unclosed);
  }
  rows.erase(rows.begin(), rows.begin() + (announced && !rows.empty() ? 1 : 0));
  return rows;
}

}  // namespace convoy
