#include "datasets/tables/csv.h"

#include <csv.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

std::string_view without_padding(std::string_view cell) {
  constexpr std::string_view kHardSpace = "\xc2\xa0";
  for (cell = trimmed(cell); cell.starts_with(kHardSpace) || cell.ends_with(kHardSpace);
       cell = trimmed(cell)) {
    cell.starts_with(kHardSpace) ? cell.remove_prefix(2) : cell.remove_suffix(2);
  }
  return cell;
}

// What libcsv calls back.
struct RowCollector {
  char delimiter;
  std::size_t line = 1;  // that is being parsed
  std::size_t row_line = 1;
  Table table;
  std::string tail;  // of the cell that is being parsed

  static void add_cell(void* text, std::size_t size, void* self) {
    auto& own = *static_cast<RowCollector*>(self);
    const std::string cell =
        std::string(static_cast<const char*>(text), size) + std::exchange(own.tail, {});
    if (!cell.empty() || own.delimiter != ' ') {  // several spaces are one
      own.table.add_cell(without_padding(cell));
    }
  }

  static void end_row(int /*terminator*/, void* self) {
    auto& own = *static_cast<RowCollector*>(self);
    own.table.end_row(std::exchange(own.row_line, own.line + 1));
  }
};

// `unclosed` gets the line of a quote that never ends.
Table split_rows(std::string_view text, char delimiter, std::size_t& unclosed) {
  if (delimiter == '"') {
    throw Damage("a quote cannot separate cells; save the table with commas");
  }
  csv_parser parser{};
  // Unless it is strict, it takes the lines after `"Rex" asleep` for a part of that cell.
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  RowCollector collector{delimiter};
  // A line at a time, to know their numbers.
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    std::size_t taken = csv_parse(&parser, line.data(), line.size(), RowCollector::add_cell,
                                  RowCollector::end_row, &collector);
    if (taken == line.size()) {
      ++collector.line;
    } else if (csv_error(&parser) == CSV_EPARSE) {
      // People write 5" nail. As in a spreadsheet, the rest of such a cell is taken as it stands.
      const std::size_t begin = line.substr(0, taken).find_last_not_of(" \t") + 1;
      taken = std::min(line.find_first_of(std::string{delimiter, '\n'}, taken), line.size());
      collector.tail = line.substr(begin, taken - begin);
    } else {
      throw Damage("line {}: {}", collector.line, csv_strerror(csv_error(&parser)));
    }
    text.remove_prefix(taken);
  }
  const bool closed =
      csv_fini(&parser, RowCollector::add_cell, RowCollector::end_row, &collector) == 0;
  unclosed = closed ? 0 : collector.row_line;
  collector.table.delimiter = delimiter;
  return std::move(collector.table);
}

// The one that cuts the most rows into the same number of cells. Names often hold spaces, so a
// space counts only if nothing else cuts half of the rows.
char find_delimiter(std::string_view text) {
  char best = ' ';
  std::size_t most = 0;
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    std::size_t unclosed = 0;
    const Table rows = split_rows(text.substr(0, 1 << 16), delimiter, unclosed);
    std::map<std::size_t, std::size_t> widths;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::size_t count = ++widths[rows.width(row)];
      if (rows.width(row) > 1 && count > most && (3 * count > rows.size() || count > 10)) {
        best = delimiter;
        most = count;
      }
    }
  }
  return best;
}

}  // namespace

Table parse_csv(std::string_view text, char delimiter) {
  const bool announced = text.starts_with("sep=") && text.find('\n') == 5;  // Excel's own way
  std::size_t unclosed = 0;
  Table table = announced
                    ? split_rows(text.substr(5), text[4], unclosed)
                    : split_rows(text, delimiter != 0 ? delimiter : find_delimiter(text), unclosed);
  if (unclosed > 0) {
    throw Damage("a quote in line {} is never closed", unclosed);
  }
  return table;
}

}  // namespace convoy
