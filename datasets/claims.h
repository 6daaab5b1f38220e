// What a source's lists say of each image, where they do not contradict each other.
#pragma once

#include "datasets/folder_layout.h"
#include "datasets/lists.h"

namespace convoy {

// The first row that says it.
struct Claim {
  const ImageList* list = nullptr;
  std::size_t row = 0;
};
using Claims = std::vector<Claim>;  // by image

// These throw an InputError if an image is given two, unless those are tags.
Claims claim_groups(const Lists& lists, std::size_t images);
Claims claim_splits(const Lists& lists, std::size_t images);
// Images that are in the class folders of `layout`, unless that is null, get no claim.
Claims claim_labels(const Lists& lists, std::size_t images, const FolderLayout* layout);

}  // namespace convoy
