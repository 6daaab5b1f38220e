#include "base/lease.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <sstream>

#include "base/agreement.h"
#include "base/deadline.h"
#include "base/text.h"

namespace convoy {
namespace {

constexpr auto kLookInterval = std::chrono::milliseconds(50);
constexpr double kBeatSeconds = 1;
constexpr double kStillSeconds = 10;
constexpr double kClockSkewSeconds = 300;
constexpr double kPatienceSeconds = 3;  // a process that was just killed is closing its files

// The lock's file at one moment. Opening it makes NFS ask its server.
struct Sighting {
  std::array<char, 512> letters{};
  struct stat facts{};

  // On SMB a lock bars reading through any descriptor but its `holder`'s.
  explicit Sighting(const Path& path, const File* holder = nullptr) {
    retrying([&] {
      const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
      const bool found = descriptor >= 0 && ::fstat(descriptor, &facts) == 0;
      const bool seen = found && ::read(descriptor, letters.data(), letters.size() - 1) >= 0;
      const int code = errno;
      ::close(descriptor);
      if (!seen && found && code == EACCES) {
        std::ignore = ::pread(holder != nullptr ? holder->descriptor() : -1, letters.data(),
                              letters.size() - 1, 0);
      } else if (!seen && code != ENOENT && code != ENOTDIR) {
        throw_for_errno(code, "cannot read " + path.string(), "check its permissions");
      }
    });
  }

  std::string_view text() const { return letters.data(); }
  // The holder's machine, process, that one's start and the file's inode; empty if it is free.
  std::vector<std::string> signature() const {
    const std::vector<std::string> lines = split(text(), "\n");
    std::vector<std::string> words = split(lines.size() == 2 ? lines.back() : "", " ");
    return words.size() == 4 ? words : std::vector<std::string>();
  }
  double age() const { return std::difftime(std::time(nullptr), facts.st_mtime); }
  bool differs_from(const Sighting& other) const {
    return facts.st_mtime != other.facts.st_mtime || text() != other.text();
  }
};

// Processes can see each other where this is the same.
std::string this_machine() {
  std::string boot = host_name();
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code ignored;
  return boot + std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string();
}

// In ticks since the machine's own, or "none" for a process that has ended.
std::string start_of(const std::string& process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + process + "/stat"), line);
  const std::vector<std::string> fields = split(line.substr(line.rfind(')') + 1), " ");
  return fields.size() > 19 && fields.front() != "Z" ? fields[19] : "none";
}

// Nothing if only watching can tell.
std::optional<bool> holder_lives(const Sighting& seen) {
  const std::vector<std::string> words = seen.signature();
  if (words.empty()) {
    return false;
  }
  if (words[0] == this_machine() && words[2] != "none") {
    // A copy of the file locks nothing.
    return start_of(words[1]) == words[2] && words[3] == std::to_string(seen.facts.st_ino);
  }
  return seen.age() > kClockSkewSeconds ? std::optional(false) : std::nullopt;
}

bool changes_soon(const File& file, const Sighting& before) {
  for (const Stopwatch watch; watch.seconds() < kStillSeconds; count_progress()) {
    std::this_thread::sleep_for(4 * kLookInterval);
    if (Sighting(file.path(), &file).differs_from(before)) {
      return true;
    }
  }
  return false;
}

// Lets one process at a time write its name, for creating a file is atomic across clients.
class Turn {
 public:
  explicit Turn(const Path& lock) : path_(lock.string() + ".turn") {
    for (Stopwatch watch; !create(); std::this_thread::sleep_for(kLookInterval)) {
      if (watch.seconds() >= kPatienceSeconds) {
        ::unlink(path_.c_str());  // its maker was killed
        watch.lap();
      }
      count_progress();
    }
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { ::unlink(path_.c_str()); }

 private:
  bool create() const {
    const int descriptor = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0 && errno != EEXIST) {
      throw_for_errno(errno, "cannot write " + path_.string(), "check the folder's permissions");
    }
    return descriptor >= 0 && ::close(descriptor) == 0;
  }

  Path path_;
};

}  // namespace

LockOwner LockOwner::this_process() { return {host_name(), ::getpid()}; }

LockOwner LockOwner::of(const Path& path) {
  const Sighting seen(path);
  LockOwner owner;
  std::istringstream(std::string(seen.text().substr(0, seen.text().find('\n')))) >> owner.host >>
      owner.process >> owner.restarts >> owner.job;
  return owner;
}

std::unique_ptr<Lease> Lease::try_to_take(const Path& path, const LockOwner& owner) {
  const LockOwner holder = LockOwner::of(path);
  if (!owner.job.empty() && holder.job == owner.job && holder.restarts < owner.restarts) {
    ::unlink(path.c_str());
  }
  File file = File::append(path);
  if (file.try_lock() == File::Lock::busy) {
    return nullptr;
  }
  const Sighting before(path, &file);
  if (const std::optional<bool> lives = holder_lives(before);
      lives ? *lives : changes_soon(file, before)) {
    return nullptr;
  }
  const Turn turn(path);
  const Sighting now(path, &file);
  if (now.text() != before.text() || now.facts.st_ino != file.facts().st_ino) {
    return nullptr;
  }
  const std::string process = std::to_string(::getpid());
  const std::string record =
      fmt::format("{} {} {} {:.64}\n{} {} {} {}\n", owner.host, owner.process, owner.restarts,
                  owner.job, this_machine(), process, start_of(process), now.facts.st_ino);
  file.truncate(0);
  file.write(record);
  ::fdatasync(file.descriptor());
  return std::unique_ptr<Lease>(new Lease(std::move(file), record));
}

std::unique_ptr<Lease> Lease::take(const Path& path, const LockOwner& owner) {
  for (const Stopwatch watch;; std::this_thread::sleep_for(kLookInterval)) {
    std::unique_ptr<Lease> lease = retrying([&] { return try_to_take(path, owner); });
    if (lease || watch.seconds() >= kPatienceSeconds) {
      return lease;
    }
  }
}

std::unique_ptr<Lease> Lease::await(const Path& path, const std::function<void()>& tick) {
  constexpr double kFrozenSeconds = 60;
  Stopwatch still;
  for (Sighting last(path); still.seconds() < kFrozenSeconds; tick()) {
    if (auto lease = retrying([&] { return try_to_take(path, LockOwner::this_process()); })) {
      return lease;
    }
    std::this_thread::sleep_for(kLookInterval);
    if (const Sighting now(path); now.differs_from(std::exchange(last, now))) {
      still.lap();
    }
  }
  const LockOwner holder = LockOwner::of(path);
  throw Error("process {} on {} holds {}, and has been still for {} s; end it, and start again",
              holder.process, holder.host, path.string(), kFrozenSeconds);
}

bool Lease::is_held(const Path& path) {
  if (!path_exists(path)) {
    return false;
  }
  const Sighting seen(path);
  return File::open(path).try_shared_lock() == File::Lock::busy ||
         holder_lives(seen).value_or(seen.age() < kStillSeconds);
}

Lease::Lease(File file, std::string record)
    : file_(std::move(file)),
      record_(std::move(record)),
      heartbeat_([this](const std::stop_token& stop) {
        for (Stopwatch clock, beat; !stop.stop_requested(); rest(stop, clock)) {
          if (beat.seconds() >= kBeatSeconds) {
            beat.lap();
            ::futimens(file_.descriptor(), nullptr);
          }
        }
      }) {}

Lease::~Lease() {
  try {
    if (stands()) {
      file_.truncate(0);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next holder finds this one gone
  }
}

bool Lease::stands() const {
  const Sighting now(file_.path(), &file_);
  return now.text() == record_ && now.facts.st_ino == file_.facts().st_ino;
}

}  // namespace convoy
