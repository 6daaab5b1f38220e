#include "run/api/inspect.h"

#include "base/container.h"
#include "base/error.h"
#include "base/in_order.h"
#include "data/shards/dataset.h"
#include "data/shards/manifest.h"
#include "data/shards/renderer.h"
#include "run/hub/hub.h"
#include "run/launch/cores.h"
#include "run/setup/packing.h"
#include "run/weights/weights_file.h"

namespace convoy {
namespace {

std::vector<std::string> faults_in(const Split& split, std::int64_t first, std::int64_t end) {
  std::vector<std::string> faults;
  Renderer renderer;
  Bytes buffer;
  split.scan(first, end, buffer, [&](const StoredSample& stored) {
    try {
      split.check(stored);
      renderer.whole(split, stored.sample, stored.bytes);
    } catch (const InputError& error) {
      faults.emplace_back(error.what());
    }
  });
  return faults;
}

void verify_shards(const Dataset& data, Logger& logger) {
  constexpr std::int64_t kTask = 1024;
  std::int64_t damaged = 0;
  const auto report = [&](const std::vector<std::string>& faults) {
    for (const std::string& fault : faults) {
      logger.info(fault);
      ++damaged;
    }
  };
  InOrder<std::vector<std::string>> tasks(count_cpus(), report);
  for (const Split& split : data.splits()) {
    split.check_frames();
    for (std::int64_t first = 0; first < split.size(); first += kTask) {
      tasks.add([&split, first] {
        return faults_in(split, first, std::min(first + kTask, split.size()));
      });
    }
  }
  tasks.finish();
  if (damaged > 0) {
    throw InputError("{} sample(s) are damaged, as listed above; copy those shards again", damaged);
  }
}

ShardsInfo inspect_shards(const Path& folder, const InspectSpec& spec, Logger& logger) {
  const Dataset data(folder, Dataset::Splits::all);
  if (*spec.verify) {
    verify_shards(data, logger);
  }
  const DatasetHeader& header = data.header();
  ShardsInfo info{header, describe_images(header), data.train().is_plain(), data.normalisation()};
  for (const Split& split : data.splits()) {
    info.splits.emplace_back(split.name(), split.size(), split.bytes(), split.files().size(),
                             split.class_counts(), split.target_scale());
  }
  for (int fold = 0; fold < header.folds; ++fold) {
    const Split own = data.train().of_fold(fold, true);
    info.folds.emplace_back(fmt::format("fold {}", fold), own.size(), 0, 0, own.class_counts(),
                            own.target_scale());
  }
  return info;
}

WeightsInfo inspect_weights(const Path& path) try {
  const WeightsContents contents = WeightsContents::parse(read_file(path), path);
  WeightsInfo info{.metadata = contents.metadata};
  if (!contents.note.empty()) {
    info.metadata["note"] = contents.note;
  }
  for (const auto& [name, tensor] : contents.tensors) {
    info.values += static_cast<std::int64_t>(tensor.bytes.size() / size_of(tensor.type));
  }
  return info;
} catch (const Damage& damage) {
  throw InputError("{} is no whole weights file: {}; give one, or a folder of shards",
                   path.string(), damage.what());
}

Inspection inspect_folder(const Path& folder, const InspectSpec& spec, Logger& logger) {
  if (is_run_folder(folder) && !(*spec.verify && !list_shards(folder).empty())) {
    const History history = read_history(folder);
    return RunInfo{history, history.jobs.back().diverged()
                                ? ""
                                : find_bottleneck(history.ranks, history.hosts).sentence};
  }
  if (!list_shards(folder).empty()) {
    return inspect_shards(folder, spec, logger);
  }
  if (const std::vector<Path> runs = runs_under(folder); !runs.empty()) {
    throw InputError(
        "{0} holds {1} run(s); give one, such as {2}, or compare them with `convoy report {0} "
        "--csv`",
        folder.string(), runs.size(), runs.front().string());
  }
  throw InputError(
      "{0} holds no training shards and no run; if it is a dataset, `convoy pack {0} DIR` makes "
      "shards of it",
      folder.string());
}

}  // namespace

Inspection inspect(const InspectSpec& spec, Logger& logger, const Environment& environment) {
  const Path& path = spec.path;
  if (const std::optional<HubName> name = HubName::parse(path)) {
    const Path file = fetch_model(*name, environment, logger);
    WeightsInfo info = inspect_weights(file);
    info.metadata["file"] = file;
    return info;
  }
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (error) {
    throw_for_errno(
        error.value(), "cannot open " + path.string(),
        "give shards, a weights file, or the --out of a run that has started" + mount_hint(path));
  }
  if (std::filesystem::is_directory(status)) {
    return inspect_folder(path, spec, logger);
  }
  if (ShardName::parse(path.filename()) || path.filename() == kManifestFile) {
    return inspect_shards(std::filesystem::absolute(path).parent_path(), spec, logger);
  }
  return inspect_weights(path);
}

}  // namespace convoy
