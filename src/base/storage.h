// What a failed call to a file system means: whose fault it is, and whether to try again.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <thread>
#include <vector>

#include "base/error.h"

namespace convoy {

using Path = std::filesystem::path;

// The file system failed, and the file may be whole. Lustre fails what is in flight when it evicts
// a client, and NFS when a server restarts.
class StorageFault : public NodeFault {
 public:
  explicit StorageFault(const std::string& what)
      : NodeFault("{}; check this node's file systems, and start again", what) {}

  bool retried = false;
};

// Of an errno.
bool is_storage_fault(int code);
// "WHAT: REASON; REMEDY", as an InputError only if a path or a permission is at fault.
[[noreturn]] void throw_for_errno(int code, const std::string& what, const std::string& remedy);

// Calls `work` again after a StorageFault, for about six seconds in all.
template <class Work>
auto retrying(const Work& work) {
  using namespace std::chrono_literals;
  for (auto pause = 50ms;; pause *= 2) {
    try {
      return work();
    } catch (StorageFault& fault) {
      if (fault.retried || pause > 4s) {
        fault.retried = true;  // so that retrying() may nest
        throw;
      }
    }
    std::this_thread::sleep_for(pause);
  }
}

// Unlike std::filesystem's, these never take a StorageFault for the absence of a file.
std::filesystem::file_type type_of_file(const Path& path);  // not_found if it cannot be reached
bool path_exists(const Path& path);
bool is_folder(const Path& path);
std::vector<std::filesystem::directory_entry> list_folder(const Path& folder,
                                                          std::error_code& error);

// Absolute, and without links as far as it exists.
Path real_path(const Path& path);

// Every open, read and write that succeeds counts, so that the watchdog takes no slow work on files
// for a hang. Long work between two of them may count itself.
void count_progress();
std::uint64_t counted_progress();

// Raises the soft limit on open files to the hard one, and returns it.
std::int64_t raise_open_file_limit();

}  // namespace convoy
