// Describes a folder of shards, and checks every sample if asked to.
#include <fmt/ranges.h>

#include "base/in_order.h"
#include "base/text.h"
#include "cli/inspect.h"
#include "cli/json_output.h"
#include "cli/packing.h"
#include "data/dataset.h"
#include "data/renderer.h"
#include "launch/cores.h"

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

}  // namespace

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

}  // namespace convoy
