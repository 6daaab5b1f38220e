// A table whose rows name images.
#pragma once

#include "datasets/image_finder.h"
#include "datasets/label_columns.h"
#include "datasets/tables/table.h"

namespace convoy {

// One of a source's tables.
struct Sheet {
  std::string path;  // of its file in the tree; empty for one from elsewhere
  std::string name;  // for messages
  std::shared_ptr<const Table> table;

  // The words that may say what it is for.
  std::string title() const;
};

// Where a source's images are, as far as its folders tell.
struct Homes {
  std::array<std::vector<std::string>, kSplitNames.size()> of_split;
  std::vector<std::string> without_labels;  // the likeliest first
};

struct ImageList {
  // Nothing unless a column of the sheet names images.
  static std::optional<ImageList> of(Sheet sheet, ImageFinder& finder, const Homes& homes,
                                     const ImportOptions& options, Source& source);
  // Finds the splits and each row's image, once other tables have been joined.
  void resolve(ImageFinder& finder, const Homes& homes, const ImportOptions& options,
               Source& source);

  std::size_t size() const { return columns.rows; }
  Side side_at(std::size_t row) const { return split ? split->at(row) : named; }
  std::string group_at(std::size_t row) const { return groups ? plain_label(groups->at(row)) : ""; }
  // Table and line, for messages.
  std::string where(std::size_t row) const;

  Sheet sheet;
  std::shared_ptr<const std::vector<std::uint32_t>> rows;  // of the table: those that are data
  Column paths;
  Columns columns;            // the others
  Side named = Side::unsaid;  // by its title
  std::optional<SplitColumn> split;
  std::optional<Column> groups;
  std::vector<ImageId> images;  // by row
  LabelColumns labels;
};

// Whether a title says that the table's one column of values is the split.
bool is_titled_as_splits(const std::string& title);

}  // namespace convoy
