// Files that grow with a run, and are cut back when it returns to a checkpoint.
#pragma once

#include <string>

#include "base/file.h"

namespace convoy {

// The last whole line that suits, and where it ends. Both are empty if none does.
struct LastLine {
  std::string text;
  std::uint64_t end = 0;
};
LastLine find_last_line(const Path& path, const std::function<bool(std::string_view)>& suits);

// Drops lines from the end until a whole one `stands`, and returns that, or nothing.
std::string cut_back(File& file, const std::function<bool(std::string_view)>& stands);

// Collects small writes, which a shared file system charges for one by one. It allocates once.
class BufferedFile {
 public:
  explicit BufferedFile(File file) : file_(std::move(file)) { pending_.reserve(2 * kEnough); }

  File& file() { return file_; }
  void write(std::string_view text) {
    pending_ += text;
    if (pending_.size() > kEnough) {
      flush();
    }
  }
  void flush() {
    file_.write(pending_);
    pending_.clear();
  }

 private:
  static constexpr std::size_t kEnough = 1 << 16;

  File file_;
  std::string pending_;
};

}  // namespace convoy
