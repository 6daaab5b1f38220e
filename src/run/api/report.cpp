#include "run/api/report.h"

#include "base/error.h"
#include "base/overwriting.h"
#include "base/privacy.h"
#include "base/text.h"
#include "run/metrics/prediction.h"
#include "run/report/comparison.h"
#include "run/report/cross_validation.h"
#include "run/report/diagnosis_file.h"
#include "run/report/metrics_log.h"
#include "run/report/page.h"

namespace convoy {

namespace {

// One after another, under one header.
void join_predictions(std::span<const Path> parts, const Path& target) {
  PendingFile pending(target);
  File whole = File::create(pending.temporary());
  for (const Path& path : parts) {
    const File part = File::open(path);
    bool in_header = &path != parts.data();
    std::string block;
    for (std::uint64_t offset = 0; offset < part.size(); offset += block.size()) {
      block.resize(std::min<std::uint64_t>(part.size() - offset, 1 << 20));
      part.read_at(offset, std::as_writable_bytes(std::span(block)));
      const std::size_t end = in_header ? block.find('\n') : 0;
      if (end != std::string::npos) {
        whole.write(std::string_view(block).substr(std::exchange(in_header, false) ? end + 1 : 0));
      }
    }
  }
  pending.publish();
}

std::string sum_up(const CrossValidation& folds, const Path& path) {
  std::string text = printable(folds.state()) + "\n";
  for (const std::vector<std::string>& row : folds.runs.empty() ? html::Rows() : folds.table()) {
    text +=
        fmt::format("  {:<16}{:>10}{:>10}{:>15}{:>10}\n", row[0], row[1], row[2], row[3], row[4]);
  }
  if (const std::optional<Diagnosis> all = folds.diagnosis()) {
    for (const std::string& doubt : doubts_about(*all)) {
      text += doubt + "\n";
    }
  }
  const std::vector<Path> parts = folds.predictions();
  if (parts.empty()) {
    return text +
           fmt::format(
               "No out-of-fold predictions were written, since not all folds have theirs{}.\n",
               path_exists(path) ? fmt::format("; {} is from before", printable(path.string()))
                                 : "");
  }
  join_predictions(
      parts, claim_for_writing(path, parts, starting_with(PredictionTable::start(true, true) + ","),
                               "move it, or give --html a file in another folder"));
  return text + printable(path.string()) + "\n";
}

}  // namespace

ReportResult report(const ReportSpec& spec) {
  // A shell's `runs/*` also names what an earlier report wrote there.
  std::vector<Path> folders(spec.runs.begin(), spec.runs.end());
  std::erase_if(folders, [&](const Path& path) {
    return spec.runs.size() > 1 && path_exists(path) && !is_folder(path) &&
           (path.extension() == ".html" || path.extension() == ".csv");
  });
  if (folders.empty()) {
    throw InputError("there is no run to report on; name at least one");
  }
  std::vector<History> runs;
  for (const Path& folder : folders) {
    const std::vector<Path> inner =
        is_run_folder(folder) ? std::vector<Path>() : runs_under(folder);
    std::ranges::transform(inner.empty() ? std::vector{folder} : inner, std::back_inserter(runs),
                           read_history);
  }
  constexpr const char* kRemedy = "give --html another place for the page";
  const Path page = spec.html.value_or(folders.front() / kPageFile);
  Audience audience(page);
  std::vector<Path> inputs;
  for (const History& run : runs) {
    for (const char* name : {kMetricsFile, kJobsFile, kLockFile, kDiagnosisFile}) {
      inputs.push_back(run.folder / name);
    }
    audience.narrow_to(run.folder / kMetricsFile);
    audience.narrow_to(run.folder / kDiagnosisFile);
  }
  const Path target = claim_for_writing(page, inputs, is_page, kRemedy);
  const PrivateWriting privately(audience);
  make_writable_folder(std::filesystem::absolute(target).parent_path(), kRemedy);
  write_file(target, render_page(runs));
  const std::vector<CrossValidation> validations = cross_validations(runs);
  html::Rows rows = summarise(runs);
  add_spreads(rows, validations);
  ReportResult result{page,
                      as_csv(*spec.scaling ? tabulate_scaling(runs, ScalingRows::all) : rows)};
  for (std::size_t i = 0; i < validations.size(); ++i) {
    const std::string number = validations.size() > 1 ? fmt::format("-{}", i + 1) : "";
    result.summary += sum_up(
        validations[i], page.parent_path() / fmt::format("out-of-fold-predictions{}.csv", number));
  }
  return result;
}

}  // namespace convoy
