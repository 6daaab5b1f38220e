// Hands a set of image files to `pack`, once each one's split and label are known.
#pragma once

#include "datasets/claims.h"
#include "datasets/folder_layout.h"

namespace convoy {

struct ImageSet {
  explicit ImageSet(Found findings)
      : found(std::move(findings)), finder(found->tree, found->survey, found->options.encoding) {}

  Found found;
  ImageFinder finder;
  FolderLayout layout;
  Lists lists;
  // By image. One that is on no side is left out, and one without a label is a bad sample.
  std::vector<Side> sides;
  std::vector<const std::string*> labels;
  std::set<std::string> texts;  // that those point to
  // Where the samples are the lists' rows, in their order: the row that labels each image.
  Claims rows;
  Claims groups;                    // empty unless they are asked for
  bool folders_are_groups = false;  // instead of those
};

// Sets the source's two ways through the samples.
void add_scans(const std::shared_ptr<const ImageSet>& set, Source& source);

}  // namespace convoy
