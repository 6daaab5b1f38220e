// TOML files of options, with values as they would be typed on the command line.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace convoy {

struct ConfigEntry {
  std::string key;
  std::string value;  // an array's elements are joined by commas
  std::string where;  // "lr in run.toml, line 3"
};

std::vector<ConfigEntry> read_config_file(const Path& path);

// `text` as a TOML string.
std::string toml_quoted(const std::string& text);

}  // namespace convoy
