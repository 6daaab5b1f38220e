#include "run/train/run_page.h"

#include "base/error.h"
#include "base/overwriting.h"
#include "base/text.h"
#include "run/report/page.h"

namespace convoy {

bool page_is_stale(const RunFolder& folder) {
  std::error_code absent;
  return std::filesystem::last_write_time(folder.path() / kPageFile, absent) <
         std::filesystem::last_write_time(folder.path() / kJobsFile, absent);
}

void write_page(RunFolder& folder, Logger& logger) try {
  const std::vector runs = {read_history(folder.path())};
  if (const std::vector<std::string> lines = runs.front().verdict(); !lines.empty()) {
    logger.info("best   " + join(lines, "\n       "));
  }
  const std::string page = render_page(runs);
  folder.confirm();
  write_file(
      claim_for_writing(folder.path() / kPageFile, {}, is_page, "move it, and run `convoy report`"),
      page, [&] { folder.confirm(); });
} catch (const Error& error) {
  logger.warning(fmt::format("no report was written: {}", error.what()));
}

}  // namespace convoy
