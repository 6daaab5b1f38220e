#include "run/api/report.h"

#include "base/error.h"
#include "base/overwriting.h"
#include "base/privacy.h"
#include "run/report/comparison.h"
#include "run/report/metrics_log.h"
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
  constexpr const char* kRemedy = "give --html another place for the page";
  const Path page = spec.html.value_or(Path(spec.runs.front()) / kPageFile);
  Audience audience(page);
  std::vector<Path> inputs;
  for (const History& run : runs) {
    for (const char* name : {kMetricsFile, kJobsFile, kLockFile, "evaluation.json"}) {
      inputs.push_back(run.folder / name);
    }
    audience.narrow_to(run.folder / kMetricsFile);
    audience.narrow_to(run.folder / "evaluation.json");
  }
  const Path target = claim_for_writing(page, inputs, is_page, kRemedy);
  const PrivateWriting privately(audience);
  make_writable_folder(std::filesystem::absolute(target).parent_path(), kRemedy);
  write_file(target, render_page(runs));
  return {page, as_csv(*spec.scaling ? tabulate_scaling(runs, ScalingRows::all) : summarise(runs))};
}

}  // namespace convoy
