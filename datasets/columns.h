// A table's columns, and which of them hold the splits and the groups.
#pragma once

#include "datasets/sides.h"

namespace convoy {

struct Column {
  std::string heading;  // may be empty
  std::string number;   // from 1; empty for one that was joined from another table
  std::function<std::string_view(std::size_t row)> at;
  std::string table;  // for messages

  // As an option names it.
  std::string key() const;
  bool answers_to(const std::string& key) const;
  std::string describe() const;
};

// Those of a table's columns whose part is not known yet.
struct Columns {
  std::size_t rows = 0;
  bool has_header = false;
  std::vector<Column> all;
  Task task = Task::classes;  // for which labels are sought among them
};

struct SplitColumn {
  Column column;
  ValueSides sides;

  Side at(std::size_t row) const { return sides.find(column.at(row))->second; }
};

// Takes it from among the others, if there is one.
std::optional<SplitColumn> take_split_column(Columns& columns, const ImportOptions& options,
                                             Source& source);

// Likewise the one that --group-key names. Without that, the source hears of a likely one.
std::optional<Column> take_group_column(Columns& columns, const ImportOptions& options,
                                        Source& source);

// A spreadsheet that has once seen an empty cell writes 3 as 3.0, or as 3,0.
std::string plain_label(std::string_view cell);

}  // namespace convoy
