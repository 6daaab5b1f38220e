// A user's own network, from a TOML file. docs/models.md describes the format.
#pragma once

#include <string>

#include "compiler/model/network.h"

namespace convoy {

// `source` names the text. A mistake is an InputError with its line.
Network read_description(const std::string& text, const std::string& source, Shape image,
                         int classes);

// Whether two descriptions differ in no more than comments and layout.
bool same_description(const std::string& a, const std::string& b);

}  // namespace convoy
