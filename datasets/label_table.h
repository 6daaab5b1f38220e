// A table of images and their labels. Its columns are found by what they hold.
#pragma once

#include <optional>

#include "datasets/file_finder.h"
#include "datasets/import.h"

namespace convoy {

struct LabelRow {
  std::string where;  // table and line, for messages
  std::string cell;   // that names the image
  std::string path;   // of the image in the tree; empty if it was not found
  std::string label;
  std::optional<SplitName> split;
};

// Empty if no column names images. Throws if one does, and the rest is ambiguous.
std::vector<LabelRow> read_label_table(const Blob& table, FileFinder& finder,
                                       const ImportOptions& options);

// For a file whose encoding is not known: whether its plain letters show it to be such a table, and
// not prose.
bool may_name_images(const Blob& file, FileFinder& finder, const ImportOptions& options);

}  // namespace convoy
