// Plain files: every failure names the path, and a finished file appears whole or not at all.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/storage.h"

namespace convoy {

class File {
 public:
  // Refuses pipes and devices, which could keep it waiting.
  static File open(const Path& path);
  static File create(const Path& path);
  // Keeps what the file holds, if it exists, and writes after it.
  static File append(const Path& path);

  // Keeps what the file holds, for write_at() and read_at().
  static File update(const Path& path);
  // A new one, that only this user can read.
  static File create_private(const Path& path);
  // A file in `folder` that has no name, and so vanishes however the process ends.
  static File scratch(const Path& folder);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const Path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  // Opens this very file again, even one that has no name.
  Path handle() const { return "/proc/self/fd/" + std::to_string(descriptor_); }
  struct stat facts() const;
  std::uint64_t size() const { return facts().st_size; }
  // From now on reads that file instead, if it can be opened. Safe beside reads in other threads.
  void redirect(const Path& path) const;

  // Fills `bytes` or throws, and retries after a StorageFault. Safe to call from several threads.
  void read_at(std::uint64_t offset, std::span<std::byte> bytes) const;
  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  // Safe to call from several threads.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void sync() const;
  void truncate(std::uint64_t bytes);

  enum class Lock : std::uint8_t { taken, busy, unsupported };
  // An exclusive lock, which ends when the file is closed or the process dies.
  Lock try_lock();
  // Likewise one that readers can take, and only an exclusive one refuses.
  Lock try_shared_lock();

 private:
  Lock lock(int kind);
  std::size_t read_some(std::uint64_t offset, std::span<std::byte> bytes) const;
  File(Path path, int flags, mode_t mode = 0);
  static File for_writing(const Path& path, int flags, mode_t mode = 0666);

  Path path_;
  int descriptor_;
};

// A hidden name beside `path`, which remove_pending_files() clears away.
Path pending_name(const Path& path, std::uint64_t number);
std::uint64_t random_number();

// A hidden name beside `path` to write to. It is removed unless it is published.
class PendingFile {
 public:
  explicit PendingFile(Path path);
  PendingFile(PendingFile&& other) noexcept;
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  const Path& temporary() const { return temporary_; }
  // Flushes the temporary file to disk and gives it its real name.
  void publish();

 private:
  Path path_;
  Path temporary_;
};

// Removes what killed processes' PendingFiles left. Nobody else may be writing to the folder.
void remove_pending_files(const Path& folder);

// Throws if `path` is a symbolic link whose target cannot be reached.
void require_live_link(const Path& path);

// That of the running program, which finds its other files from there.
Path program_folder();

std::vector<std::byte> read_file(const Path& path);
// Empty if there is no such file.
std::string read_text_if_any(const Path& path);
// Replaces `path` atomically. `guard` is called just before the renaming, and may throw.
void write_file(
    const Path& path, std::string_view text, const std::function<void()>& guard = [] {});

// Creates `folder` and proves that it takes files. `remedy` ends the error message.
void make_writable_folder(const Path& folder, std::string_view remedy);

}  // namespace convoy
