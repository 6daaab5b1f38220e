// Finds which of a source's arrays are images, and which are their labels.
#pragma once

#include "datasets/array.h"
#include "datasets/importers.h"
#include "datasets/sides.h"

namespace convoy {

struct ArrayPair {
  std::string file;  // for messages
  Side side = Side::train;
  UserArray images;
  UserArray labels;
  std::optional<UserArray> splits;  // one for each image
  std::optional<UserArray> groups;  // likewise
};

// The source gets the classes, if an array names them, and hears of the arrays that are left out.
std::vector<ArrayPair> find_array_pairs(const Findings& found, Source& source);

}  // namespace convoy
