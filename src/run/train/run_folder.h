// A run's folder, and the files in it. Only rank 0 has one.
#pragma once

#include "base/lease.h"
#include "run/checkpoint/store.h"
#include "run/report/metrics_log.h"

namespace convoy {

inline constexpr const char* kLastWeights = "model.safetensors";
inline constexpr const char* kBestWeights = "best.safetensors";

// The newest checkpoint is the truth. Metrics reach the disk before it and weights files after it,
// so that both can be brought into line with it after a kill at any moment.
class RunFolder {
 public:
  // Locks the folder if it exists. It is not created yet: a refused command leaves nothing behind.
  // Throws if the run would overwrite one of the `inputs`, or a file that is not its own.
  RunFolder(Path folder, LockOwner owner, Logger& logger, std::vector<Path> inputs = {});

  const Path& path() const { return folder_; }
  // Throws if the path no longer leads to the folder that this job locked. Any thread may call it,
  // and it allocates nothing.
  void confirm() const;
  // Throws if there is none, and training would overwrite an earlier run's weights.
  std::optional<CheckpointFile> newest_checkpoint();

  // Makes the other files agree with the checkpoint that newest_checkpoint() gave.
  void return_to(const Checkpoint& checkpoint, bool finished);
  // Readies the folder for training. `config` is the text of config.toml.
  void begin(const std::string& config);

  MetricsLog& metrics() { return *metrics_; }
  // Whether somebody has created the file save-now since the last call. Allocates nothing.
  bool take_save_request() const;

  // Writes the checkpoint, the best weights if these are they, and with `last` the last weights.
  // It may run beside the two calls above.
  void save(const Checkpoint& checkpoint, bool last, int keep_last);

 private:
  void require_own_files() const;
  void lock();
  std::vector<Path> weights_files(const Progress& progress, bool last) const;

  Logger& logger_;
  Path folder_;
  Path save_request_;
  LockOwner owner_;
  std::vector<Path> inputs_;
  std::unique_ptr<Lease> lock_;
  CheckpointStore checkpoints_;
  std::unique_ptr<MetricsLog> metrics_;
};

}  // namespace convoy
