// A split's files. Each is opened when it is first needed, and from its staged copy while that is
// sound. Any thread may read.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "data/shards/shard.h"

namespace convoy {

class ShardFiles {
 public:
  // The entries must outlive it.
  ShardFiles(Path folder, std::span<const ShardEntry> entries);

  std::size_t size() const { return entries_.size(); }
  const ShardEntry& entry(std::size_t shard) const { return entries_[shard]; }
  Path path(std::size_t shard) const { return folder_ / entry(shard).name.file_name(); }

  // These two are for before any thread reads.
  void use_copy(std::size_t shard, const Path& copy);
  // For shards that can be packed again: one that turns out to be damaged is removed, and that is
  // then no InputError.
  void make_disposable() { disposable_ = true; }

  // Calls read(file), which returns whether what it found was sound. A copy for which it says no,
  // or throws, is removed, and read() is called again with the original.
  template <class Read>
  void with_file(std::size_t shard, const Read& read) const {
    try_files(shard, std::cref(read));  // which allocates nothing
  }
  [[noreturn]] void give_up_on(std::size_t shard, const std::string& fault) const;

  // How many files can stay open. Any more are opened for each read.
  static std::int64_t most_open();

 private:
  using Reader = std::function<bool(const File&)>;
  struct Handle {
    std::atomic<const File*> open = nullptr;
    std::unique_ptr<File> file;
  };
  struct State {
    std::mutex opening;
    Handle original;
    Handle copy;
    Path copy_path;
    std::atomic<bool> has_copy = false;
  };

  void try_files(std::size_t shard, const Reader& read) const;
  bool read_from(std::size_t shard, bool is_copy, const Reader& read) const;

  Path folder_;
  std::span<const ShardEntry> entries_;
  std::int64_t most_open_ = most_open();
  bool disposable_ = false;
  mutable std::deque<State> states_;
};

}  // namespace convoy
