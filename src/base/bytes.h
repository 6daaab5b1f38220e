// The bytes of a file or an image.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace convoy {

using Bytes = std::vector<std::uint8_t>;
using ByteSpan = std::span<const std::uint8_t>;

}  // namespace convoy
