#include "run/setup/weights_named.h"

#include "base/container.h"
#include "base/error.h"
#include "run/report/cross_validation.h"
#include "run/report/history.h"
#include "run/train/run_folder.h"
#include "run/weights/weights_source.h"

namespace convoy {
namespace {

constexpr std::size_t kMostMembers = 100;

// Folds must all be there, or the ensemble would not be the one that the report speaks of.
std::vector<std::string> best_weights_of(const std::vector<Path>& folders,
                                         const std::string& root) {
  constexpr const char* kRemedy = "wait for it, or give --weights each file that is to be used";
  std::vector<History> runs;
  std::vector<std::string> paths;
  for (const Path& folder : folders) {
    if (runs.emplace_back(read_history(folder)).state() != "finished") {
      throw InputError("{} has not finished; {}", folder.string(), kRemedy);
    }
    paths.push_back(folder / (path_exists(folder / kBestWeights) ? kBestWeights : kLastWeights));
  }
  for (const CrossValidation& folds : cross_validations(runs)) {
    if (!folds.missing.empty()) {
      throw InputError("{} lacks fold {}; {}", root, folds.missing.front(), kRemedy);
    }
  }
  return paths;
}

}  // namespace

std::vector<std::string> weights_named(std::span<const std::string> given) {
  std::vector<std::string> paths;
  for (const std::string& path : given) {
    if (!is_folder(path) || is_run_folder(path) || path_exists(WeightsSource::file_in(path))) {
      paths.push_back(path);
    } else if (const std::vector<Path> runs = runs_under(path); !runs.empty()) {
      std::ranges::move(best_weights_of(runs, path), std::back_inserter(paths));
    } else {
      throw InputError(
          "{} holds neither model.safetensors nor runs; give a weights file, a run's folder, or "
          "the folder right above some runs{}",
          path, mount_hint(path));
    }
  }
  if (paths.size() > kMostMembers) {
    throw InputError("--weights names {} models, and the limit is {}; give fewer", paths.size(),
                     kMostMembers);
  }
  return paths;
}

}  // namespace convoy
