// Remembers on disk which engine was the fastest for each convolution.
#pragma once

#include <map>
#include <string>

#include "base/file.h"

namespace convoy::cuda {

// One file for each kind of GPU and version of the libraries, with a line "signature<TAB>engine"
// for each convolution. It is only a hint: a missing, damaged or unwritable file costs time alone.
class EngineCache {
 public:
  // An empty folder means no file. Only one rank of a job should be the `writer`.
  EngineCache(const Path& folder, const std::string& device_and_versions, bool writer);

  // Empty if there is no entry.
  std::string find(const std::string& signature) const;
  void remember(const std::string& signature, const std::string& engine);

 private:
  void read();

  Path path_;
  bool writer_;
  std::map<std::string, std::string> engines_;
};

}  // namespace convoy::cuda
