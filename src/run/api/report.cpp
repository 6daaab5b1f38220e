#include "run/api/report.h"

#include "base/error.h"
#include "run/report/comparison.h"
#include "run/report/page.h"

namespace convoy {

ReportResult report(const ReportSpec& spec) {
  if (spec.runs.empty()) {
    throw InputError("there is no run to report on; name at least one");
  }
  std::vector<History> runs;
  for (const Path folder : spec.runs) {
    const std::vector<Path> inner =
        is_run_folder(folder) ? std::vector<Path>() : runs_under(folder);
    std::ranges::transform(inner.empty() ? std::vector{folder} : inner, std::back_inserter(runs),
                           read_history);
  }
  const Path page = spec.html.value_or(Path(spec.runs.front()) / kPageFile);
  make_writable_folder(std::filesystem::absolute(page).parent_path(),
                       "give --html another place for the page");
  write_file(page, render_page(runs));
  return {page, as_csv(*spec.scaling ? tabulate_scaling(runs, ScalingRows::all) : summarise(runs))};
}

}  // namespace convoy
