// Gloo's connections of every rank to every other, for sums as large as a model's gradients.
#pragma once

#include <memory>

#include "base/world.h"

namespace convoy::tcp {

// Every rank gets every rank's address for every other, so connecting grows with the cube.
inline constexpr int kMostMeshRanks = 256;

class Mesh {
 public:
  virtual ~Mesh() = default;
  // As World::sum().
  virtual void sum(void* values, std::size_t count, DType type) = 0;
};

// All ranks call it together, each with the address that the others reach it at. Null in a build
// without Gloo.
std::unique_ptr<Mesh> connect_mesh(World& world, const std::string& address, double timeout);

}  // namespace convoy::tcp
