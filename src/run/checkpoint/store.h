// A run's checkpoints/ folder.
#pragma once

#include <optional>
#include <set>

#include "base/logger.h"
#include "run/checkpoint/checkpoint.h"

namespace convoy {

struct CheckpointFile {
  Path path;
  std::vector<std::byte> bytes;  // verified
};

// Throws an InputError that says why the file is not a whole checkpoint.
CheckpointFile read_checkpoint_file(const Path& path);

class CheckpointStore {
 public:
  explicit CheckpointStore(const Path& run) : folder_(run / "checkpoints") {}

  const Path& folder() const { return folder_; }
  bool empty() const { return list().empty(); }
  // By the files' names alone; 0 if there are none.
  std::int64_t newest_step() const;
  Path path_of(std::int64_t step) const;

  // The newest whole one, with a warning for each that is passed over. Throws if there are some,
  // and none is whole.
  std::optional<CheckpointFile> newest(Logger& logger);
  // Renames those that newest() passed over, so that they neither count nor get overwritten.
  void set_damaged_aside();

  void write(const Checkpoint& checkpoint, const std::function<void()>& guard) const;
  // Leaves the `last` newest, and those that were written to be kept.
  void prune(int last);

 private:
  std::vector<Path> list() const;  // newest first

  Path folder_;
  std::vector<Path> damaged_;
  std::set<Path> kept_;
};

}  // namespace convoy
