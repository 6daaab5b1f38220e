// Without Gloo, gradients on CPUs take the tree.
#include "run/comm/tcp/mesh.h"

namespace convoy::tcp {

std::unique_ptr<Mesh> connect_mesh(World& /*world*/, const std::string& /*address*/,
                                   double /*timeout*/) {
  return nullptr;
}

}  // namespace convoy::tcp
