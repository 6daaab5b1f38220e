// A weights file and the files beside it that describe it, as one rank reads them for all.
#pragma once

#include "base/file.h"

namespace convoy {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kPreprocessorFile = "preprocessor_config.json";

struct WeightsSource {
  Path path;
  std::vector<std::byte> bytes;
  std::string config;  // these two are empty if there is no such file
  std::string preprocessor;

  // A folder stands for its model.safetensors, or else its pytorch_model.bin.
  static Path file_in(const Path& path);
  static WeightsSource read(const Path& path);
  std::uint64_t hash() const;
};

}  // namespace convoy
