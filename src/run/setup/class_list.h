// The file that --classes names: one name a line.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace convoy {

std::vector<std::string> read_class_list(const Path& path, const std::string& encoding);

}  // namespace convoy
