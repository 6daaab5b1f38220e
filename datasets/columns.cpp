#include "datasets/columns.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "datasets/column_profile.h"
#include "datasets/tables/table.h"
#include "datasets/words.h"

namespace convoy {
namespace {

bool holds_splits(const Column& column, std::size_t rows) {
  const std::vector<std::size_t> sample = spread_rows(rows, kSampledRows);
  std::set<std::optional<SplitName>> shortened;
  for (const std::size_t row : sample) {
    shortened.insert(column.at(row) == "val" ? SplitName::val : short_split(column.at(row)));
  }
  if (shortened.size() > 1 && *shortened.begin() == SplitName::train) {
    return true;
  }
  const auto named = std::ranges::count_if(sample, [&](std::size_t row) {
    return column.at(row).size() <= 16 && split_in(column.at(row)) &&
           column.at(row).find_first_of("./0123456789") == std::string_view::npos;
  });
  const bool plainly = std::ranges::any_of(
      sample, [&](std::size_t row) { return plain_split(column.at(row)).has_value(); });
  return plainly && (2 * named > std::ssize(sample) + 1 || named == std::ssize(sample));
}

}  // namespace

std::string plain_label(std::string_view cell) {
  // NumPy writes 3.000000000000000000e+00.
  if (cell.size() > 6 && cell[1] == '.' && cell.substr(cell.size() - 4).starts_with("e+0")) {
    const double value = parse_number<double>(cell).value_or(NAN);
    return value == std::floor(value) ? std::to_string(std::llround(value)) : std::string(cell);
  }
  const std::size_t point = cell.find_last_not_of('0');
  const bool whole = point != std::string::npos && point + 1 < cell.size() &&
                     (cell[point] == '.' ? cell.size() - point != 4
                                         : cell[point] == ',' && cell.size() - point <= 3) &&
                     parse_number<std::int64_t>(cell.substr(0, point));  // but 1.000 may be 1000
  return std::string(whole ? cell.substr(0, point) : cell);
}

std::string Column::key() const {
  const bool usable = !heading.empty() && heading.find(',') == std::string::npos;
  return usable || number.empty() ? heading : number;
}

bool Column::answers_to(const std::string& key) const {
  return lower_case(heading) == lower_case(key) || key == number;
}

std::string Column::describe() const {
  return fmt::format("the column {} of {}", printable(heading.empty() ? number : heading), table);
}

std::optional<SplitColumn> take_split_column(Columns& columns, const ImportOptions& options,
                                             Source& source) {
  const std::string& key = options.split_key;
  const auto found = std::ranges::find_if(columns.all, [&](const Column& column) {
    if (!key.empty() && key != "none") {
      return column.answers_to(key);
    }
    const bool is_label = rank_as_label(column.heading) == 2 ||
                          (!options.label_key.empty() && column.answers_to(options.label_key));
    return !is_label && (heads_splits(column.heading) || holds_splits(column, columns.rows));
  });
  if (found == columns.all.end()) {
    return std::nullopt;
  }
  Column column = std::move(*found);
  columns.all.erase(found);
  source.used.insert("split-key");
  if (key == "none") {
    return std::nullopt;
  }
  ValueCounts values;
  for (std::size_t row = 0; row < columns.rows; ++row) {
    ++values[std::string(column.at(row))];
  }
  ValueSides sides = sides_of_values(values, column.heading, column.describe(), options, source);
  return SplitColumn{std::move(column), std::move(sides)};
}

std::optional<Column> take_group_column(Columns& columns, const ImportOptions& options,
                                        Source& source) {
  const auto found = std::ranges::find_if(columns.all, [&](const Column& column) {
    return options.group_key.empty()
               ? has_word(column.heading, {"patient", "patientid", "subject", "participant"})
               : column.answers_to(options.group_key);
  });
  if (found == columns.all.end()) {
    return std::nullopt;
  }
  if (options.group_key.empty()) {
    const Profile profile(*found, columns.rows);
    if (profile.values.size() > 2 && profile.values.size() < profile.sampled) {
      source.likely_groups = found->key();
    }
    return std::nullopt;
  }
  Column column = std::move(*found);
  columns.all.erase(found);
  source.used.insert("group-key");
  source.reading.push_back("groups from " + column.describe());
  return column;
}

}  // namespace convoy
