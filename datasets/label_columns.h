// Tells which of a table's columns hold the labels, and reads them.
#pragma once

#include "datasets/columns.h"

namespace convoy {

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

}  // namespace convoy
