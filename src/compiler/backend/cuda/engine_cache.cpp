#include "compiler/backend/cuda/engine_cache.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace convoy::cuda {
namespace {

Verdicts read_verdicts(const Path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return parse_verdicts(text.str());
}

}  // namespace

EngineCache::EngineCache(std::vector<Path> files, bool writes, Logger& logger)
    : logger_(logger), writable_(std::move(files)) {
  // A later file was written because an earlier one could not be, and so is the newer.
  for (auto file = writable_.rbegin(); file != writable_.rend(); ++file) {
    verdicts_.merge(read_verdicts(*file));
  }
  if (!writes) {
    writable_.clear();
  }
}

const Verdict* EngineCache::find(const std::string& key) const {
  const auto found = verdicts_.find(key);
  return found == verdicts_.end() ? nullptr : &found->second;
}

void EngineCache::remember(const std::string& key, const Verdict& verdict) {
  while (verdict.lasting && !writable_.empty()) {
    const Path path = writable_.front();
    try {
      Verdicts all = read_verdicts(path);  // another job may have added to them
      all[key] = verdict;
      std::filesystem::create_directories(path.parent_path());
      write_file(path, print_verdicts(all));
      return;
    } catch (const std::exception&) {
      writable_.erase(writable_.begin());
      logger_.warning(fmt::format(
          "cannot write {}, so {} will try cuDNN's engines again; choose a writable --engine-cache",
          path.string(), writable_.empty() ? "the next start" : "other runs"));
    }
  }
}

}  // namespace convoy::cuda
