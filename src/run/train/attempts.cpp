#include "run/train/attempts.h"

#include <sstream>

#include "base/text.h"

namespace convoy {
namespace {

constexpr std::string_view kNotePrefix = ".convoy-failure-";
constexpr const char* kStallsFile = ".convoy-stalls";

}  // namespace

void leave_failure_note(const Path& run, int rank, const FailureNote& note) try {
  std::filesystem::create_directories(run);
  write_file(run / fmt::format("{}{}", kNotePrefix, rank),
             fmt::format("{} {} {} {}\n", note.job, note.restarts, note.status, note.sick_node));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the failure itself is reported
}

std::vector<FailureNote> take_failure_notes(const Path& run, const LockOwner& attempt) {
  std::vector<FailureNote> notes;
  std::error_code ignored;
  for (const Path& path : list_folder(run, ignored)) {
    if (path.filename().native().starts_with(kNotePrefix)) {
      FailureNote note;
      std::istringstream(read_text_if_any(path)) >> note.job >> note.restarts >> note.status >>
          note.sick_node;
      if (note.job == attempt.job && note.restarts == attempt.restarts) {
        notes.push_back(note);
      }
      std::filesystem::remove(path, ignored);
    }
  }
  return notes;
}

int count_stalls(const Path& run, const LockOwner& attempt, std::int64_t first_step,
                 std::int64_t step) {
  int stalls = 0;
  std::int64_t before = 0;
  std::string job;
  if (!(std::istringstream(read_text_if_any(run / kStallsFile)) >> stalls >> before >> job) ||
      job != "#" + attempt.job) {
    stalls = 0;
    before = first_step;
  }
  stalls = step > before ? 0 : stalls + 1;
  make_writable_folder(run, "choose another --out");
  write_file(run / kStallsFile, fmt::format("{} {} #{}\n", stalls, step, attempt.job));
  return stalls;
}

void forget_attempts(const Path& run) {
  std::error_code ignored;
  std::filesystem::remove(run / kStallsFile, ignored);
  take_failure_notes(run, {});
}

}  // namespace convoy
