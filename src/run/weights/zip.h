// Unpacks a zip archive that is in memory.
#pragma once

#include <map>
#include <string>

#include "base/bytes.h"

namespace convoy {

// The files by their paths. Throws Damage, also if they come to more than `most_bytes`.
std::map<std::string, Bytes> unzip(ByteSpan file, std::size_t most_bytes);

}  // namespace convoy
