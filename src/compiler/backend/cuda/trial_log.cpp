#include "compiler/backend/cuda/trial_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <thread>

#include "base/agreement.h"
#include "base/text.h"

namespace convoy::cuda {
namespace {

// Overwriting in place costs a network file system no round trip, as truncating would.
constexpr std::size_t kHeadingBytes = 512;
constexpr const char* kFresh = ".trial";
constexpr const char* kServed = ".served";  // its engine has been left out of a start
constexpr std::string_view kCrashPrefix = "convoy: error: ";

struct Ending {
  Path path;
  std::string engine;
  std::string trial;
  std::string last_words;
};

// Some file systems have no locks, or only within a node. A live trial soon gives way to the next.
bool stays_unchanged(const Path& path, const std::string& text) {
  using namespace std::chrono_literals;
  const auto written = std::filesystem::last_write_time(path);
  const bool recent = std::filesystem::file_time_type::clock::now() - written < 2min;
  for (auto waited = 0ms; recent && waited < 5s; waited += 100ms) {
    std::this_thread::sleep_for(100ms);
    if (std::filesystem::last_write_time(path) != written || read_text_if_any(path) != text) {
      return false;
    }
  }
  return true;
}

// Nothing if its process lives, or ended outside a trial.
std::optional<Ending> read_ending(const Path& path) try {
  File file = File::open(path);
  const File::Lock lock = file.try_shared_lock();
  if (lock == File::Lock::busy) {
    return std::nullopt;
  }
  const bool ended = lock == File::Lock::taken && path.stem().stem() == host_name();
  const std::string text = read_text_if_any(path);
  const auto fields = split(trimmed(std::string_view(text).substr(0, kHeadingBytes)), "\t");
  if (fields.size() != 2) {
    if (ended) {
      std::filesystem::remove(path);
    }
    return std::nullopt;
  }
  // Of a crash's line, only what happened.
  std::string words = text.substr(std::min(text.size(), kHeadingBytes));
  words = words.substr(0, words.find(','));
  words.erase(0, words.starts_with(kCrashPrefix) ? kCrashPrefix.size() : 0);
  if (ended || !words.empty() || path.extension() == kServed || stays_unchanged(path, text)) {
    return Ending{path, fields[0], fields[1], words};
  }
  return std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;  // it has just been removed, or is another user's
}

}  // namespace

TrialLog::TrialLog(std::vector<Path> folders, Activity& activity)
    : folders_(std::move(folders)), activity_(activity) {}

TrialLog::~TrialLog() {
  if (std::error_code ignored; file_) {
    std::filesystem::remove(file_->path(), ignored);
    for (const Path& path : survived_) {
      std::filesystem::remove(path, ignored);
    }
  }
}

std::vector<CrashedTrial> TrialLog::take_crashes() {
  std::vector<Ending> endings;
  std::error_code ignored;
  for (const Path& folder : folders_) {
    for (const Path& path : std::filesystem::directory_iterator(folder, ignored)) {
      if (auto ending = path.extension() == kFresh || path.extension() == kServed
                            ? read_ending(path)
                            : std::nullopt) {
        endings.push_back(std::move(*ending));
      }
    }
  }
  std::vector<CrashedTrial> crashes;
  for (const Ending& own : endings) {
    if (own.path.extension() == kServed) {
      suspects_[own.trial] = own.path;
      continue;
    }
    const bool again = std::ranges::any_of(endings, [&](const Ending& other) {
      return other.path.extension() == kServed && other.trial == own.trial;
    });
    std::string warning;
    if (again || !own.last_words.empty()) {
      warning =
          fmt::format("dropped {}: it killed an earlier start ({}); remove {} to try it again",
                      own.trial, again ? "twice" : own.last_words, own.path.string());
    } else {
      warning = fmt::format("dropped {}, for this start: an earlier one was killed in that trial",
                            own.trial);
      std::filesystem::rename(own.path, Path(own.path).replace_extension(kServed), ignored);
    }
    crashes.push_back({own.engine, printable(warning)});
  }
  return crashes;
}

void TrialLog::open() {
  std::random_device random;
  for (const Path& folder : folders_) {
    try {
      std::filesystem::create_directories(folder);
      file_.emplace(
          File::create(folder / fmt::format("{}.{:08x}{}", host_name(), random(), kFresh)));
      file_->try_lock();
      file_->write(std::string(kHeadingBytes, ' '));  // last words then come after it
      return;
    } catch (const std::exception&) {
      file_.reset();  // the engine cache, which lies beside it, says so
    }
  }
}

void TrialLog::write_heading(std::string text) {
  text.resize(kHeadingBytes, ' ');
  try {
    if (file_) {
      file_->write_at(0, std::as_bytes(std::span(text)));
    }
  } catch (const std::exception&) {
    std::error_code ignored;
    std::filesystem::remove(file_->path(), ignored);  // it would blame whatever it names
    file_.reset();
  }
}

void TrialLog::begin(const std::string& engine, const std::string& trial) {
  if (!std::exchange(opened_, true)) {
    open();
  }
  if (auto suspect = suspects_.extract(trial)) {
    survived_.push_back(suspect.mapped());
  }
  write_heading(engine + "\t" + trial);
  activity_.trial = file_ ? file_->descriptor() : -1;
}

void TrialLog::end() {
  activity_.trial = -1;
  write_heading("");
}

bool TrialLog::record_fault(const std::string& reason) {
  activity_.trial = -1;
  const bool written = file_ && ::write(file_->descriptor(), reason.data(), reason.size()) >= 0;
  file_.reset();
  return written;
}

}  // namespace convoy::cuda
