#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "base/in_order.h"
#include "base/safetensors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/packing.h"
#include "data/dataset.h"
#include "data/framing.h"
#include "launch/cores.h"
#include "report/history.h"

namespace convoy {
namespace {

std::vector<std::string> faults_in(const Split& split, std::int64_t first, std::int64_t end) {
  std::vector<std::string> faults;
  Renderer renderer;
  split.scan(first, end, [&](std::int64_t sample, ByteSpan bytes) {
    try {
      split.check(sample, bytes);
      renderer.whole(split, sample, bytes);
    } catch (const InputError& error) {
      faults.emplace_back(error.what());
    }
  });
  return faults;
}

void verify_shards(const Dataset& data) {
  constexpr std::int64_t kTask = 1024;
  std::int64_t damaged = 0;
  InOrder<std::vector<std::string>> tasks(count_cpus(),
                                          [&](const std::vector<std::string>& faults) {
                                            for (const std::string& fault : faults) {
                                              fmt::print(stderr, "{}\n", fault);
                                              ++damaged;
                                            }
                                          });
  for (const Split& split : data.splits()) {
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

void print_shards(const Dataset& data) {
  const Normalisation moments = data.normalisation();
  fmt::print("images  {}, stored as {}\nmean    {:.4f}\nstd     {:.4f}\n",
             describe_images(data.train().header()),
             data.train().is_plain() ? "pixels" : "image files", fmt::join(moments.mean, " "),
             fmt::join(moments.std, " "));
  std::vector<std::vector<std::int64_t>> counts;
  std::string heading;
  for (const Split& split : data.splits()) {
    fmt::print("{:<8}{} samples, {} in {} shard(s)\n", split.name(), with_commas(split.size()),
               human_bytes(split.bytes()), split.files().size());
    counts.push_back(split.class_counts());
    heading += fmt::format("{:>10}", split.name());
  }
  fmt::print("\n index{}  class\n", heading);
  for (std::size_t label = 0; label < data.classes().size(); ++label) {
    fmt::print("{:>6}", label);
    for (const auto& own : counts) {
      fmt::print("{:>10}", own[label]);
    }
    fmt::print("  {}\n", printable(data.classes()[label]));
  }
}

void inspect_shards(const Path& folder, const Options& options) {
  const Dataset data(folder, Dataset::Splits::all);
  if (options.flag("verify")) {
    verify_shards(data);
  }
  if (!options.flag("json")) {
    print_shards(data);
    fmt::print("{}", options.flag("verify") ? "\nEvery sample is whole.\n" : "");
    return;
  }
  const ShardHeader& header = data.train().header();
  const Normalisation moments = data.normalisation();
  nlohmann::json facts = {{"classes", header.classes},
                          {"channels", header.image.c},
                          {"mean", moments.mean},
                          {"std", moments.std},
                          {"stored", data.train().is_plain() ? "pixels" : "files"},
                          {"exif", header.exif_applied ? "apply" : "ignore"}};
  if (const std::vector<double>& sides = header.sides; !sides.empty()) {
    facts["heights"] = std::vector<int>(sides.begin(), sides.begin() + 2);
    facts["widths"] = std::vector<int>(sides.begin() + 2, sides.end());
  }
  for (const Split& split : data.splits()) {
    facts["splits"][split.name()] = split.size();
    facts["bytes"][split.name()] = split.bytes();
    facts["class_counts"][split.name()] = split.class_counts();
  }
  print_json(facts);
}

void inspect_weights(const Path& path, const Options& options) {
  Metadata metadata;
  std::int64_t values = 0;
  try {
    const std::vector<std::byte> file = read_file(path);
    metadata = parse_metadata(file);
    for (const auto& [name, tensor] : parse_tensors(file)) {
      values +=
          std::reduce(tensor.dims.begin(), tensor.dims.end(), std::int64_t{1}, std::multiplies{});
    }
  } catch (const Damage& damage) {
    throw InputError("{} is no whole weights file: {}; give one, or a folder of shards",
                     path.string(), damage.what());
  }
  if (options.flag("json")) {
    print_json({{"values", values}, {"metadata", metadata}});
    return;
  }
  fmt::print("{:<14}{}\n", "values", with_commas(values));
  for (const auto& [key, value] : metadata) {
    fmt::print("{:<14}{}\n", printable(key), printable(value));
  }
}

void inspect_run(const Path& folder, const Options& options) {
  const History run = read_history(folder);
  const JobRecord& job = run.jobs.back();
  const std::optional<Point> best = run.best();
  const std::optional<double> left = run.seconds_left();
  const std::string bottleneck = find_bottleneck(run.ranks, run.hosts).sentence;
  if (options.flag("json")) {
    print_json({{"state", run.state()},
                {"alive", run.alive},
                {"step", run.step},
                {"steps", job.steps},
                {"jobs", run.jobs.size()},
                {"best_top1", best ? best->y : kUnmeasured},
                {"last_top1", best ? run.top1.back().y : kUnmeasured},
                {"images_per_s", left ? run.rate : kUnmeasured},
                {"seconds_left", left.value_or(kUnmeasured)},
                {"bottleneck", bottleneck}});
    return;
  }
  fmt::print("state     {}; {}\n", printable(run.state()),
             run.alive ? "a job is alive in it" : "no job is alive in it");
  if (job.outcome == "failed") {
    fmt::print("          {}\n", printable(job.message));
  }
  fmt::print("progress  step {} of {}, epoch {} of {}, in {} job(s)\n", run.step, job.steps,
             ceil_div(run.step, job.steps_per_epoch), ceil_div(job.steps, job.steps_per_epoch),
             run.jobs.size());
  if (best) {
    fmt::print("top-1     best {:.2f}% at epoch {:.4g}, last {:.2f}%\n", best->y, best->x,
               run.top1.back().y);
  }
  if (left) {
    fmt::print("speed     {:.0f} images/s, {} left\n", run.rate, clock_time(*left));
  }
  fmt::print("{}{}", bottleneck, bottleneck.empty() ? "" : "\n");
}

void inspect(const Options& options) {
  const Path path = options.positional(0);
  if (is_run_folder(path)) {
    inspect_run(path, options);
  } else if (std::error_code ignored; ShardName::parse(path.filename()) ||
                                      !std::filesystem::is_regular_file(path, ignored)) {
    inspect_shards(
        ShardName::parse(path.filename()) ? std::filesystem::absolute(path).parent_path() : path,
        options);
  } else {
    inspect_weights(path, options);
  }
}

}  // namespace

Command inspect_command() {
  return {{.name = "inspect",
           .summary = "Describe shards, a weights file or a run",
           .example = "convoy inspect data/fashion --verify",
           .positionals = {"PATH"},
           .groups = {{"Output",
                       {{"verify", ValueKind::flag, "", "read, check and decode every sample"},
                        {"json", ValueKind::flag, "", "print JSON"}}}}},
          on_rank_0(inspect)};
}

}  // namespace convoy
