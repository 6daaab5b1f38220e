// The module that gives the Python package each command's options, as typed keywords.
#pragma once

#include <string>

namespace convoy {

std::string python_keywords(const std::string& version);

}  // namespace convoy
