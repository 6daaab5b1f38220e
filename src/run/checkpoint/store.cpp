#include "run/checkpoint/store.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

CheckpointFile verified(const Path& path) {
  CheckpointFile file{path, read_file(path)};
  parse_checkpoint(file.bytes, path);
  return file;
}

std::optional<std::int64_t> step_in(std::string_view name) {
  constexpr std::string_view kPrefix = "step-";
  constexpr std::string_view kSuffix = ".safetensors";
  if (!name.starts_with(kPrefix) || !name.ends_with(kSuffix)) {
    return std::nullopt;
  }
  name.remove_prefix(kPrefix.size());
  name.remove_suffix(kSuffix.size());
  return parse_number<std::int64_t>(name);
}

bool is_kept(const Path& path) {
  try {
    return read_record(path).kept;
  } catch (const InputError&) {
    return true;  // what cannot be read is for a person to look at
  }
}

}  // namespace

CheckpointFile read_checkpoint_file(const Path& path) {
  try {
    if (!is_checkpoint(read_metadata(path))) {
      throw InputError(
          "{} holds weights but is no checkpoint; give a file from a run's checkpoints/",
          path.string());
    }
    return verified(path);
  } catch (const Damage& damage) {
    throw InputError("the checkpoint {} is damaged: {}; restore it, or take an earlier one",
                     path.string(), damage.what());
  }
}

std::int64_t CheckpointStore::newest_step() const {
  const std::vector<Path> paths = list();
  return paths.empty() ? 0 : step_in(paths.front().filename().native()).value_or(0);
}

Path CheckpointStore::path_of(std::int64_t step) const {
  return folder_ / fmt::format("step-{}.safetensors", step);
}

std::vector<Path> CheckpointStore::list() const {
  std::error_code error;
  const auto entries = list_folder(folder_, error);
  if (error && error != std::errc::no_such_file_or_directory &&
      error != std::errc::not_a_directory) {
    throw InputError("cannot list {}: {}; check its permissions", folder_.string(),
                     error.message());
  }
  const auto step_of = [](const Path& path) { return step_in(path.filename().native()); };
  std::vector<Path> paths;
  std::copy_if(begin(entries), end(entries), std::back_inserter(paths), step_of);
  std::ranges::sort(paths, std::greater{}, step_of);
  return paths;
}

std::optional<CheckpointFile> CheckpointStore::newest(Logger& logger) {
  for (const Path& path : list()) {
    try {
      return verified(path);
    } catch (const Damage& damage) {
      logger.warning(fmt::format("the checkpoint {} is damaged, and is passed over: {}",
                                 path.string(), damage.what()));
      damaged_.push_back(path);
    }
  }
  if (!damaged_.empty()) {
    throw InputError(
        "every checkpoint in {} is damaged; restore one, or choose another --out to start afresh",
        folder_.string());
  }
  return std::nullopt;
}

void CheckpointStore::set_damaged_aside() {
  for (const Path& path : std::exchange(damaged_, {})) {
    Path aside = path.string() + ".damaged";
    for (int number = 2; path_exists(aside); ++number) {
      aside = fmt::format("{}.{}.damaged", path.string(), number);
    }
    std::filesystem::rename(path, aside);
  }
}

void CheckpointStore::write(const Checkpoint& checkpoint,
                            const std::function<void()>& guard) const {
  write_checkpoint(path_of(checkpoint.record.progress.step), checkpoint, guard);
}

void CheckpointStore::prune(int last) {
  const std::vector<Path> paths = list();
  for (std::size_t i = last; i < paths.size(); ++i) {
    if (kept_.contains(paths[i]) || is_kept(paths[i])) {
      kept_.insert(paths[i]);
    } else {
      std::error_code ignored;  // the next save tries again
      std::filesystem::remove(paths[i], ignored);
    }
  }
}

}  // namespace convoy
