#include "run/setup/resuming.h"

#include <xxhash.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "compiler/model/description.h"

namespace convoy {
namespace {

std::string shown(const std::string& value) { return value.empty() ? "unset" : value; }

// The dataset and the model come first, since other settings take their defaults from them.
std::vector<std::string> changes(const ResumePoint& point, const RunRecord& now) {
  const Metadata earlier = recorded_settings(point);
  TrainSpec table;
  std::vector<std::string> found;
  for (const auto& [key, value] : now.settings) {
    const std::string& before = earlier.at(key);
    // A model's file may move: require_same_run() compares what it says.
    const bool moved = key == "model" && is_model_file(value) && is_model_file(before);
    if (table.find(key)->info().rules.on_resume == OnResume::fixed && !moved &&
        as_json(lower_case(before)) != as_json(lower_case(value))) {
      found.insert(key == "model" ? found.begin() : found.end(),
                   fmt::format("--{} was {} and is now {}{}", key, shown(before), shown(value),
                               key == "global-batch" ? " (the ranks' --batch-size together)" : ""));
    }
  }
  if (point.checkpoint.record.data != now.data && earlier.at("fold") == now.settings.at("fold")) {
    found.insert(found.begin(), fmt::format("--data {} holds another dataset than {} did",
                                            now.settings.at("data"), earlier.at("data")));
  }
  return found;
}

[[noreturn]] void refuse(const ResumePoint& point, const std::string& change) {
  throw InputError(
      "cannot go on from {}: {}; restore that, choose another --out to start afresh, or fork the "
      "run with --resume-from and a new --out",
      point.path.string(), change);
}

std::string describe(const Platform& platform) {
  return fmt::format("{} rank(s){} on {} in {}{}{}{}", platform.ranks,
                     platform.threads > 0 ? fmt::format(" of {} thread(s)", platform.threads) : "",
                     platform.processor, platform.precision,
                     platform.transport.empty() ? "" : " over " + platform.transport,
                     platform.fusion == "auto" ? "" : " with --fusion " + platform.fusion,
                     platform.sums_in_bf16 ? " with --gradient-precision bf16" : "");
}

// What else computes the run differently than it did. Nothing that the user has to put right.
std::vector<std::string> software_changes(const Platform& before, const Platform& now) {
  if (before.version.empty()) {
    return {"an earlier release of Convoy computed it"};
  }
  std::vector<std::string> found;
  for (const auto& [subject, field] : {std::pair{"Convoy was", &Platform::version},
                                       {"the libraries were", &Platform::libraries},
                                       {"the instruction set was", &Platform::instruction_set},
                                       {"the network's layers had the hash", &Platform::graph}}) {
    if (before.*field != now.*field && !(before.*field).empty()) {
      found.push_back(fmt::format("{} {} (now {})", subject, before.*field, now.*field));
    }
  }
  return found;
}

}  // namespace

Metadata recorded_settings(const ResumePoint& point) {
  TrainSpec defaults;
  defaults.loss.kind = usual_loss(Task::classes);  // which was then the only task
  defaults.validation.best_by = metrics_of(Task::classes).front().key;
  defaults.loader.shuffle = Shuffle::global;
  Metadata settings = defaults.settings();
  for (const auto& [key, value] : point.checkpoint.record.settings) {
    if (const OptionBase* option = defaults.find(key)) {
      settings[option->key()] = value;
    }
  }
  return settings;
}

Metadata shared_settings(const TrainSpec& spec) {
  Metadata settings;
  for (const OptionBase* option : spec.options()) {
    if (const OptionRules& rules = option->info().rules; rules.on_resume == OnResume::fixed ||
                                                         rules.on_resume == OnResume::may_grow ||
                                                         rules.same_on_ranks) {
      settings[option->key()] = option->text();
    }
  }
  return settings;
}

void require_same_run(const ResumePoint& point, const RunRecord& now, const ModelSpec& model,
                      const std::vector<std::string>& classes) {
  std::vector<std::string> found = changes(point, now);
  const std::vector<std::string> earlier = point.classes();
  if (const auto [before, own] = std::ranges::mismatch(earlier, classes);
      before != earlier.end() && own != classes.end() && point.checkpoint.record.data == now.data) {
    found.push_back(
        fmt::format("the class '{}' is now called '{}'", printable(*before), printable(*own)));
  }
  if (const std::string before = point.model().description;
      !before.empty() && !model.description.empty() &&
      !same_description(before, model.description)) {
    found.push_back(fmt::format("{} describes another model than it did", model.name));
  }
  if (!point.fork && !found.empty()) {
    refuse(point, join(found, ", and "));
  }
}

void require_same_init(const ResumePoint& point, const Path& init) {
  const std::uint64_t before = point.checkpoint.record.init;
  const Path file = WeightsSource::file_in(init);
  if (before != 0 && path_exists(file) && WeightsSource::read(file).hash() != before) {
    refuse(point, fmt::format("--init {} holds other weights than it did", init.string()));
  }
}

// Another processor may not have the old precision at all.
void require_same_precision(const ResumePoint& point, const Platform& now) {
  const Platform& before = point.checkpoint.record.platform;
  if (!point.fork && before.processor == now.processor && before.precision != now.precision) {
    refuse(point, fmt::format("--precision was {} and is now {}", before.precision, now.precision));
  }
}

void require_forked_from(const ResumePoint& point, const Path& asked) {
  const Path parent = point.checkpoint.record.parent;
  const auto names = [&](const Path& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(asked) / "") ==
           std::filesystem::weakly_canonical(path / "");
  };
  if (!point.fork &&
      (parent.empty() || !(names(parent) || names(parent.parent_path().parent_path())))) {
    throw InputError(
        "--out already holds a run, at {}, that was not forked from {}; choose a new --out for the "
        "fork, or leave out --resume-from to go on with that run",
        point.path.string(), asked.string());
  }
}

std::string hash_of(const Graph& network) {
  const std::string text = network.definition();
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

std::string describe_resuming(const ResumePoint& point, const RunRecord& now, double lr) {
  const RunRecord& before = point.checkpoint.record;
  std::string text = fmt::format("{} after step {}, from {}", point.fork ? "fork  " : "resume",
                                 now.progress.step, point.path.string());
  const auto add = [&](const std::string& line) { text += "\n       " + line; };
  std::ranges::for_each(changes(point, now), add);
  if (now.progress.horizon != before.progress.horizon) {
    add(fmt::format("{} from {} to {} steps; the learning rate goes on at {:.6g}",
                    point.fork ? "changed" : "extended", before.progress.horizon,
                    now.progress.horizon, lr));
  }
  Platform comparable = now.platform;
  if (before.platform.transport.empty()) {
    comparable.transport.clear();
  }
  const bool moved = describe(before.platform) != describe(comparable);
  if (moved) {
    add(fmt::format("it ran as {}, and goes on as {}: not bit for bit as it would have there",
                    describe(before.platform), describe(now.platform)));
  }
  if (point.fork) {
    return text;
  }
  if (const auto others = software_changes(before.platform, now.platform); !others.empty()) {
    add(join(others, ", and ") + ", so it may not go on bit for bit as it would have");
  } else if (!moved && !(before.platform.repeatable && now.platform.repeatable)) {
    add("without --deterministic, a GPU does not go on bit for bit as it would have");
  }
  return text;
}

}  // namespace convoy
