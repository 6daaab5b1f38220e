#include "base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <string>
#include <system_error>

#include "base/container.h"
#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_write(const Path& path) {
  const int code = errno;
  const std::string failure = fmt::format("cannot write {}: {}", path.string(), last_error());
  if (is_storage_fault(code)) {
    throw StorageFault(failure);
  }
  throw Error("{}; check the folder's permissions, free space and quota", failure);
}

void flush_to_disk(const Path& path) {
  try {
    File::open(path).sync();
  } catch (const InputError& error) {
    throw Error("{}", error.what());  // it was there a moment ago
  }
}

bool is_pending_name(const Path& name) {
  return name.native().starts_with('.') && name.extension() == ".partial" &&
         name.stem().has_extension() &&
         parse_number<std::uint64_t>(name.stem().extension().native().substr(1));
}

}  // namespace

File::File(Path path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {}

File File::open(const Path& path) {
  return retrying([&] {
    File file(path, O_RDONLY | O_NONBLOCK);
    if (const int code = errno; file.descriptor_ < 0) {
      require_live_link(path);
      throw_for_errno(code, "cannot read " + path.string(),
                      "check the path and its permissions" + mount_hint(path));
    }
    if (const mode_t mode = file.facts().st_mode; !S_ISREG(mode) && !S_ISDIR(mode)) {
      throw InputError("{} is a pipe or a device; save its contents to a file, and give that",
                       path.string());
    }
    ::fcntl(file.descriptor_, F_SETFL, 0);
    count_progress();
    return file;
  });
}

File File::for_writing(const Path& path, int flags, mode_t mode) {
  return retrying([&] {
    File file(path, flags, mode);
    if (file.descriptor_ < 0) {
      fail_to_write(path);
    }
    count_progress();
    return file;
  });
}

File File::create(const Path& path) { return for_writing(path, O_WRONLY | O_CREAT | O_TRUNC); }

File File::append(const Path& path) { return for_writing(path, O_RDWR | O_CREAT | O_APPEND); }

File File::update(const Path& path) { return for_writing(path, O_RDWR); }

File File::create_private(const Path& path) {
  return for_writing(path, O_RDWR | O_CREAT | O_EXCL, 0600);
}

File File::scratch(const Path& folder) {
  File file = create_private(pending_name(folder / "scratch", random_number()));
  ::unlink(file.path_.c_str());
  return file;
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

struct stat File::facts() const {
  return retrying([&] {
    struct stat facts{};
    if (::fstat(descriptor_, &facts) != 0) {
      const int code = errno;
      redirect(path_);
      throw_for_errno(code, "cannot read " + path_.string(), "check the file");
    }
    return facts;
  });
}

void File::redirect(const Path& path) const {
  const bool only_reads = (::fcntl(descriptor_, F_GETFL) & O_ACCMODE) == O_RDONLY;
  if (const File other(path, O_RDONLY); only_reads && other.descriptor_ >= 0) {
    ::dup3(other.descriptor_, descriptor_, O_CLOEXEC);
  }
}

std::size_t File::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  constexpr std::size_t kLongestRead = 16 << 20;  // each is progress
  const ssize_t got = ::pread(descriptor_, bytes.data(), std::min(bytes.size(), kLongestRead),
                              static_cast<off_t>(offset));
  if (got == 0) {
    throw InputError("cannot read {} at byte {}: the file ends there; restore the file",
                     path_.string(), offset);
  }
  if (const int code = errno; got < 0 && code != EINTR) {
    redirect(path_);  // a stale descriptor stays stale
    const std::string failure = fmt::format("cannot read {} at byte {}: {}", path_.string(), offset,
                                            std::generic_category().message(code));
    code == EISDIR ? throw InputError("{}; give a file", failure) : throw StorageFault(failure);
  }
  return std::max<ssize_t>(got, 0);
}

void File::read_at(std::uint64_t offset, std::span<std::byte> bytes) const {
  for (; !bytes.empty(); count_progress()) {
    const std::size_t got = retrying([&] { return read_some(offset, bytes); });
    bytes = bytes.subspan(got);
    offset += got;
  }
}

void File::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t put = ::write(descriptor_, bytes.data(), bytes.size());
    if (put >= 0) {
      bytes = bytes.subspan(put);
      count_progress();
    } else if (errno != EINTR) {
      fail_to_write(path_);
    }
  }
}

void File::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t put =
        ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put >= 0) {
      bytes = bytes.subspan(put);
      count_progress();
      offset += put;
    } else if (errno != EINTR) {
      fail_to_write(path_);
    }
  }
}

void File::sync() const {
  // EINVAL is a file system that has nothing to flush.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) {
    fail_to_write(path_);
  }
}

void File::truncate(std::uint64_t bytes) {
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) {
    fail_to_write(path_);
  }
}

File::Lock File::lock(int kind) {
  if (::flock(descriptor_, kind | LOCK_NB) == 0) {
    return Lock::taken;
  }
  return errno == EWOULDBLOCK ? Lock::busy : Lock::unsupported;
}

File::Lock File::try_lock() { return lock(LOCK_EX); }

File::Lock File::try_shared_lock() { return lock(LOCK_SH); }

Path pending_name(const Path& path, std::uint64_t number) {
  return path.parent_path() / fmt::format(".{}.{}.partial", path.filename().string(), number);
}

std::uint64_t random_number() {
  std::random_device random;
  return std::uniform_int_distribution<std::uint64_t>(1)(random);
}

PendingFile::PendingFile(Path path)
    : path_(std::move(path)), temporary_(pending_name(path_, random_number())) {}

PendingFile::PendingFile(PendingFile&& other) noexcept
    : path_(std::move(other.path_)), temporary_(std::exchange(other.temporary_, {})) {}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) {
    ::unlink(temporary_.c_str());
  }
}

void PendingFile::publish() {
  flush_to_disk(temporary_);
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_to_write(path_);
  }
  temporary_.clear();
  flush_to_disk(std::filesystem::absolute(path_).parent_path());
}

void remove_pending_files(const Path& folder) {
  std::error_code ignored;
  for (const auto& entry : list_folder(folder, ignored)) {
    if (is_pending_name(entry.path().filename())) {
      std::filesystem::remove(entry.path(), ignored);
    }
  }
}

void require_live_link(const Path& path) {
  std::error_code error;
  const Path target = std::filesystem::read_symlink(path, error);
  if (!error && !path_exists(path) && ::access(path.c_str(), F_OK) != 0) {
    const std::string reason = last_error();
    throw InputError("{} is a link to {}, which leads nowhere ({}); mend or remove the link{}",
                     printable(path.string()), printable(target.string()), reason,
                     mount_hint(path));
  }
}

Path program_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

std::vector<std::byte> read_file(const Path& path) {
  const File file = File::open(path);
  std::vector<std::byte> bytes(file.size());
  file.read_at(0, bytes);
  return bytes;
}

std::string read_text_if_any(const Path& path) {
  if (type_of_file(path) != std::filesystem::file_type::regular) {
    return "";
  }
  const File file = File::open(path);
  std::string text(file.size(), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(text)));
  return text;
}

void write_file(const Path& path, std::string_view text, const std::function<void()>& guard) {
  retrying([&] {
    PendingFile pending(path);
    File file = File::create(pending.temporary());
    file.write(text);
    file.sync();
    guard();
    pending.publish();
  });
}

void make_writable_folder(const Path& folder, std::string_view remedy) {
  retrying([&] {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (!error) {
      const PendingFile probe(folder / "probe");
      const int descriptor = ::creat(probe.temporary().c_str(), 0600);
      if (descriptor < 0 || ::write(descriptor, "", 1) != 1) {
        error.assign(errno, std::generic_category());
      }
      if (descriptor >= 0) {
        ::close(descriptor);
      }
    }
    if (error) {
      const bool unmounted = error == std::errc::read_only_file_system && in_container();
      throw_for_errno(
          error.value(), "cannot write to the folder " + folder.string(),
          std::string(remedy) +
              (unmounted ? "; in this container it may not be mounted, or not for writing" : ""));
    }
  });
}

}  // namespace convoy
