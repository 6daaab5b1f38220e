// Reading TOML files as people save them.
#pragma once

#include <toml++/toml.h>

#include <string>

#include "base/file.h"

namespace convoy {

inline constexpr int kDeepestToml = 64;

// As UTF-8. Refuses what is too large.
std::string read_toml_text(const Path& path);

// `source` names the text in messages.
toml::table parse_toml(const std::string& text, const std::string& source);

template <class Values>
toml::array toml_list(const Values& values) {
  toml::array list;
  list.insert(list.end(), values.begin(), values.end());
  return list;
}

}  // namespace convoy
