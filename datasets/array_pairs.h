// Finds which of a source's arrays are images, and which are their labels.
#pragma once

#include "datasets/array.h"
#include "datasets/importers.h"

namespace convoy {

struct ArrayPair {
  std::string file;  // for messages
  SplitName split = SplitName::train;
  UserArray images;
  UserArray labels;
};

struct ArrayPairs {
  std::vector<ArrayPair> pairs;
  std::vector<std::string> classes;  // if an array names them
};

ArrayPairs find_array_pairs(const Findings& found);

}  // namespace convoy
