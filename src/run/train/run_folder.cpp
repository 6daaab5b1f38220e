#include "run/train/run_folder.h"

#include <unistd.h>

#include "base/error.h"
#include "base/overwriting.h"
#include "base/side_by_side.h"
#include "run/report/diagnosis_file.h"
#include "run/report/job_log.h"
#include "run/report/metrics_csv.h"
#include "run/report/page.h"
#include "run/train/divergence.h"

namespace convoy {
namespace {

constexpr const char* kRemedy = "choose another --out";

bool holds(const Path& path, const Checkpoint& checkpoint) {
  try {
    return read_metadata(path) == checkpoint.description;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

RunFolder::RunFolder(Path folder, LockOwner owner, Logger& logger, std::vector<Path> inputs)
    : logger_(logger),
      folder_(std::move(folder)),
      save_request_(folder_ / "save-now"),
      owner_(std::move(owner)),
      inputs_(std::move(inputs)),
      checkpoints_(folder_) {
  if (path_exists(folder_)) {
    lock();
  }
}

// Beside checkpoints, a file of one of these names is the run's, however damaged. Without them, it
// is only if a job that was killed early could have left it.
void RunFolder::require_own_files() const {
  const IsEarlierOutput any = [](const Path& /*path*/) { return true; };
  const IsEarlierOutput none = [](const Path& /*path*/) { return false; };
  const IsEarlierOutput is_lock = [](const Path& path) { return LockOwner::of(path).process > 0; };
  const IsEarlierOutput is_log = [](const Path& path) {
    return read_text_if_any(path).find(" starts at step ") != std::string::npos;
  };
  const bool has_begun = path_exists(folder_ / kMetricsFile);
  const bool is_run = !checkpoints_.empty();
  for (const Path& input : inputs_) {
    if (std::error_code ignored; !is_run && std::filesystem::equivalent(input, folder_, ignored)) {
      throw InputError("{} is an input of this command; {}", folder_.string(), kRemedy);
    }
  }
  const std::pair<const char*, IsEarlierOutput> files[] = {
      {kMetricsFile, starting_with(R"({"event": "step", "step": )")},
      {"config.toml", has_begun ? starting_with("# Run\n") : none},
      {"metrics.csv", starting_with(kCsvHeader)},
      {kJobsFile, starting_with(R"({"commit":")")},
      {kDiagnosisFile, starting_with(R"({"classes":[")")},
      {kPageFile, is_page},
      {"ranks/rank-0.log", is_log},
      {"save-now", none},
      {kLockFile, is_lock},
      {kLastWeights, any},  // newest_checkpoint() has more to say of these two
      {kBestWeights, any}};
  for (const auto& [name, is_earlier_output] : files) {
    claim_for_writing(folder_ / name, inputs_, is_run ? any : is_earlier_output,
                      is_run ? "fork the run with --resume-from and a new --out"
                             : "choose another --out, or move the file");
  }
}

void RunFolder::lock() {
  make_writable_folder(folder_, kRemedy);
  require_own_files();
  lock_ = Lease::take(folder_ / kLockFile, owner_);
  if (!lock_) {
    const LockOwner holder = LockOwner::of(folder_ / kLockFile);
    throw InputError(
        "{} is in use by another job (process {} on {}{}); wait for it, stop it, or choose another "
        "--out. If that node is down, remove {}",
        folder_.string(), holder.process, holder.host,
        holder.job.empty() ? "" : ", Slurm job " + holder.job, (folder_ / kLockFile).string());
  }
}

void RunFolder::confirm() const {
  if (!lock_ || !lock_->stands()) {
    throw FinalError(
        "{} was moved, removed or taken over while this job ran, so it writes no more there; to go "
        "on from its last checkpoint, give --out the run's new place",
        folder_.string());
  }
}

std::optional<CheckpointFile> RunFolder::newest_checkpoint() {
  std::optional<CheckpointFile> file = lock_ ? checkpoints_.newest(logger_) : std::nullopt;
  for (const char* name : {kLastWeights, kBestWeights}) {
    if (lock_ && !file && path_exists(folder_ / name)) {
      throw InputError(
          "{} holds an earlier run's {} but no checkpoint to go on from; {}, or remove the folder",
          folder_.string(), name, kRemedy);
    }
  }
  return file;
}

void RunFolder::return_to(const Checkpoint& checkpoint, bool finished) {
  const Progress& progress = checkpoint.record.progress;
  confirm();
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
  confirm();
  remove_pending_files(folder_);
  for (const Path& inner : {checkpoints_.folder(), folder_ / kEvaluationsFolder}) {
    remove_pending_files(inner);
    make_writable_folder(inner, kRemedy);
  }
  if (!metrics_) {
    metrics_ = std::make_unique<MetricsLog>(folder_ / kMetricsFile, 0, false);
  }
  write_file(folder_ / "config.toml", config, [this] { confirm(); });
}

bool RunFolder::take_save_request() const {
  confirm();
  return ::unlink(save_request_.c_str()) == 0;
}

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

void RunFolder::save(const Checkpoint& checkpoint, bool last, int keep_last) try {
  const auto guard = [this] { confirm(); };
  confirm();
  require_finite(checkpoint.weights);
  metrics().sync();
  checkpoints_.write(checkpoint, guard);
  confirm();
  checkpoints_.prune(keep_last);
  const std::vector<Path> paths = weights_files(checkpoint.record.progress, last);
  side_by_side(paths.size(), paths.size(), [&](std::size_t i) {
    write_safetensors(paths[i], list_of(checkpoint.model()), checkpoint.description, guard);
  });
  prune_evaluations(folder_, checkpoint.record.progress.best_step);
} catch (const Error&) {
  confirm();  // if the folder has gone from under the write, that is the news
  throw;
}

}  // namespace convoy
