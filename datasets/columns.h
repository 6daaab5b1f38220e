// Tells which of a table's columns hold the splits and the labels.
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

struct LabelColumns {
  // How surely they are labels. Where no two cells are alike, they may as well be numbers of rows.
  enum class Trust : std::uint8_t { none, unlike_cells, only_candidate, headed };

  std::vector<Column> columns;  // several classes are one-hot
  Trust trust = Trust::none;
  Task task = Task::classes;
  bool one_each = false;  // whether each tag or target has a column

  static LabelColumns of(std::vector<Column> own, Trust trust, const Columns& table);

  // Empty if the row has none.
  std::string at(std::size_t row) const;
  std::vector<std::string> keys() const;
  // Gives the source the names of classes, tags or targets that have a column each.
  void name_outputs(Source& source) const;
  std::string describe() const;
};

// Those that these keys name; none unless all are there.
LabelColumns labels_called(const Columns& columns, const std::vector<std::string>& keys);
// By their heading; none unless that is plain.
LabelColumns labels_by_heading(const Columns& columns);
// By what they hold. Throws an Ambiguity if several could be.
LabelColumns labels_by_content(const Columns& columns);

// For one table alone: by --label-key, or else either of the above.
LabelColumns find_labels(const Columns& columns, const ImportOptions& options, Source& source);

// A spreadsheet that has once seen an empty cell writes 3 as 3.0, or as 3,0.
std::string plain_label(std::string_view cell);

}  // namespace convoy
