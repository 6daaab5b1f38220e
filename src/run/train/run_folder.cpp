#include "run/train/run_folder.h"

#include <unistd.h>

#include "base/error.h"
#include "run/train/divergence.h"

namespace convoy {
namespace {

constexpr const char* kBestWeights = "best.safetensors";
constexpr const char* kRemedy = "choose another --out";

bool holds(const Path& path, const Checkpoint& checkpoint) {
  try {
    return read_metadata(path) == checkpoint.description;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

RunFolder::RunFolder(Path folder, LockOwner owner, Logger& logger)
    : logger_(logger),
      folder_(std::move(folder)),
      save_request_(folder_ / "save-now"),
      owner_(std::move(owner)),
      checkpoints_(folder_) {
  if (std::error_code ignored; std::filesystem::exists(folder_, ignored)) {
    lock();
  }
}

void RunFolder::lock() {
  make_writable_folder(folder_, kRemedy);
  lock_.emplace(folder_, owner_, logger_);
}

std::optional<CheckpointFile> RunFolder::newest_checkpoint() {
  std::optional<CheckpointFile> file = lock_ ? checkpoints_.newest(logger_) : std::nullopt;
  for (const char* name : {kLastWeights, kBestWeights}) {
    if (lock_ && !file && std::filesystem::exists(folder_ / name)) {
      throw InputError(
          "{} holds an earlier run's {} but no checkpoint to go on from; {}, or remove the folder",
          folder_.string(), name, kRemedy);
    }
  }
  return file;
}

void RunFolder::return_to(const Checkpoint& checkpoint, bool finished) {
  const Progress& progress = checkpoint.record.progress;
  checkpoints_.set_damaged_aside();
  remove_pending_files(folder_);
  metrics_ =
      std::make_unique<MetricsLog>(folder_ / kMetricsFile, progress.step, progress.evaluated);
  for (const Path& path : weights_files(progress, finished)) {
    if (!holds(path, checkpoint)) {
      write_safetensors(path, list_of(checkpoint.model()), checkpoint.description);
    }
  }
}

void RunFolder::begin(const std::string& config) {
  if (!lock_) {
    lock();
    if (!checkpoints_.empty()) {
      throw InputError("another job has just trained in {}; start again to go on from there, or {}",
                       folder_.string(), kRemedy);
    }
  }
  remove_pending_files(checkpoints_.folder());
  make_writable_folder(checkpoints_.folder(), kRemedy);
  if (!metrics_) {
    metrics_ = std::make_unique<MetricsLog>(folder_ / kMetricsFile, 0, false);
  }
  write_file(folder_ / "config.toml", config);
}

bool RunFolder::take_save_request() const { return ::unlink(save_request_.c_str()) == 0; }

std::vector<Path> RunFolder::weights_files(const Progress& progress, bool last) const {
  std::vector<Path> paths;
  if (progress.best_step == progress.step) {
    paths.push_back(folder_ / kBestWeights);
  }
  if (last) {
    paths.push_back(folder_ / kLastWeights);
  }
  return paths;
}

void RunFolder::save(const Checkpoint& checkpoint, bool last, int keep_last,
                     const std::function<void()>& tick) {
  require_finite(checkpoint.weights);
  metrics().sync();
  checkpoints_.write(checkpoint, tick);
  checkpoints_.prune(keep_last);
  for (const Path& path : weights_files(checkpoint.record.progress, last)) {
    write_safetensors(path, list_of(checkpoint.model()), checkpoint.description, tick);
  }
}

}  // namespace convoy
