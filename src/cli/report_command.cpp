#include <algorithm>

#include "cli/commands.h"
#include "report/comparison.h"
#include "report/page.h"

namespace convoy {
namespace {

void write_report(const Options& options) {
  std::vector<History> runs;
  for (const Path folder : options.positionals()) {
    const std::vector<Path> inner =
        is_run_folder(folder) ? std::vector<Path>() : runs_under(folder);
    std::ranges::transform(inner.empty() ? std::vector{folder} : inner, std::back_inserter(runs),
                           read_history);
  }
  const Path page = options.text_or("html", Path(options.positional(0)) / kPageFile);
  make_writable_folder(std::filesystem::absolute(page).parent_path(),
                       "give --html another place for the page");
  write_file(page, render_page(runs));
  if (options.flag("csv")) {
    fmt::print("{}", as_csv(summarise(runs)));
  }
  fmt::print(options.flag("csv") ? stderr : stdout, "{}\n", page.string());
}

}  // namespace

Command report_command() {
  return {{.name = "report",
           .summary = "Write a run's report.html, or compare several runs, or a folder of them",
           .example = "convoy report runs/first runs/second --csv",
           .positionals = {"RUN..."},
           .groups = {{"Output",
                       {{"html", ValueKind::text, "FILE",
                         "where the page goes (default: into the first RUN)"},
                        {"csv", ValueKind::flag, "",
                         "also print a row a run, with the settings that differ"}}}}},
          on_rank_0(write_report)};
}

}  // namespace convoy
