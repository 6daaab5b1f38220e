// Marks the exceptions that another node might not have thrown. nvcc can include it.
#pragma once

namespace convoy {

struct BlamesNode {};

}  // namespace convoy
