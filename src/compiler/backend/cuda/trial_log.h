// Keeps on disk which fast path is on trial, so that the next start knows what killed this one.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/activity.h"
#include "base/file.h"

namespace convoy::cuda {

// What an earlier process did not survive.
struct CrashedTrial {
  std::string engine;
  std::string warning;
};

// Each process has a file, which it holds locked. It starts with the trial under way, and a crash
// or a GPU's fault adds last words. Those leave the engine out for good. A process may also be
// killed for other reasons, so an end without them leaves it out of one start, and only a second
// such end in the very same trial is held against it.
class TrialLog {
 public:
  // It reads all of the folders, and writes in the first one that it can.
  TrialLog(std::vector<Path> folders, Activity& activity);
  TrialLog(const TrialLog&) = delete;
  TrialLog& operator=(const TrialLog&) = delete;
  ~TrialLog();

  // What this start must leave out. It counts as that one start.
  std::vector<CrashedTrial> take_crashes();

  // `trial` is for people, and names the engine too.
  void begin(const std::string& engine, const std::string& trial);
  void end();
  // Leaves the trial on record with last words, or with none as if killed. Returns whether it did.
  bool record_fault(const std::string& reason);

 private:
  void open();
  void write_heading(std::string text);

  std::vector<Path> folders_;
  Activity& activity_;
  bool opened_ = false;
  std::optional<File> file_;
  // The records of trials that were killed once. They go when this process has got through them.
  std::map<std::string, Path> suspects_;
  std::vector<Path> survived_;
};

}  // namespace convoy::cuda
