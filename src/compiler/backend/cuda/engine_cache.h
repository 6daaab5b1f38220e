// Remembers verdicts on disk.
#pragma once

#include "base/file.h"
#include "base/logger.h"
#include "compiler/backend/cuda/verdict.h"

namespace convoy::cuda {

// A missing, damaged or unwritable file costs time alone.
class EngineCache {
 public:
  // It reads all of the files. If it `writes`, that is to the first one that it can.
  EngineCache(std::vector<Path> files, bool writes, Logger& logger);

  // Null if there is none.
  const Verdict* find(const std::string& key) const;
  // For later starts, if the verdict is lasting.
  void remember(const std::string& key, const Verdict& verdict);
  // For this process alone.
  void forget(const std::string& key) { verdicts_.erase(key); }

 private:
  Logger& logger_;
  std::vector<Path> writable_;  // as far as is known
  Verdicts verdicts_;
};

}  // namespace convoy::cuda
