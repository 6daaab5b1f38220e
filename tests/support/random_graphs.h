// Seeded random networks, made of every type of layer, for tests of the compiler.
#pragma once

#include <string>

#include "compiler/model/zoo.h"

namespace convoy::test {

struct RandomGraph {
  ModelSpec spec;  // its description is what to print when a test fails
  Shape image;
  static constexpr int kClasses = 3;

  explicit RandomGraph(int seed);
  Graph build() const { return build_network(spec, image, kClasses); }
};

}  // namespace convoy::test
