// Reads and writes elements of any type as doubles. Exact, slow, and independent of the kernels'
// bit tricks, so that it can judge them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/dtype.h"

namespace convoy {

std::vector<double> read_elements(DType type, const std::byte* source, std::size_t count);

// Rounds to nearest, ties to even.
void write_elements(DType type, std::span<const double> values, std::byte* destination);

}  // namespace convoy
