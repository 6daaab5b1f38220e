#include "backend/cuda/engine_cache.h"

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/messages.h"
#include "base/text.h"

namespace convoy::cuda {

EngineCache::EngineCache(const Path& folder, const std::string& device_and_versions, bool writer)
    : writer_(writer && !folder.empty()) {
  if (!folder.empty()) {
    std::string name = device_and_versions;
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
    path_ = folder / ("engines-" + name + ".tsv");
    read();
  }
}

// What is known already wins.
void EngineCache::read() {
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) {
    if (const std::vector<std::string> fields = split(line, "\t\r"); fields.size() == 2) {
      engines_.emplace(fields[0], fields[1]);
    }
  }
}

std::string EngineCache::find(const std::string& signature) const {
  const auto found = engines_.find(signature);
  return found == engines_.end() ? "" : found->second;
}

void EngineCache::remember(const std::string& signature, const std::string& engine) {
  engines_[signature] = engine;
  if (!writer_) {
    return;
  }
  read();  // another job may have added to the file
  std::string text;
  for (const auto& [key, value] : engines_) {
    text += fmt::format("{}\t{}\n", key, value);
  }
  try {
    std::filesystem::create_directories(path_.parent_path());
    write_file(path_, text);
  } catch (const std::exception&) {
    warn(
        fmt::format("cannot write {}, so the next start will time cuDNN's engines again; choose a "
                    "writable --engine-cache",
                    path_.string()));
    writer_ = false;
  }
}

}  // namespace convoy::cuda
