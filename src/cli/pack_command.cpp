#include "base/text.h"
#include "cli/commands.h"
#include "comm/agreement.h"
#include "data/pack.h"
#include "datasets/idx.h"

namespace convoy {
namespace {

void pack_and_report(const Options& options) {
  const std::int64_t shard_bytes = options.integer("shard-mb", 1, 4096) << 20;
  const std::string& folder = options.positional(1);
  const Source source = import_idx(options.positional(0));
  const PackOutcome outcome = pack(source, folder, shard_bytes);
  std::vector<std::string> counts;
  counts.reserve(source.splits.size());
  for (const SourceSplit& split : source.splits) {
    counts.push_back(with_commas(std::ssize(split.labels)) + " " + split.name);
  }
  fmt::print("{} {} {} images of {}x{}x{}, in {} classes\n", folder,
             outcome == PackOutcome::written ? "now holds" : "already holds", join(counts, " and "),
             source.image.h, source.image.w, source.image.c, source.classes.size());
}

}  // namespace

Command pack_command() {
  return {{.name = "pack",
           .summary = "Turn a folder of IDX files (MNIST, Fashion-MNIST) into HDF5 shards",
           .example = "convoy pack /usr/share/datasets/fashion-mnist data/fashion",
           .positionals = {"SOURCE", "DIR"},
           .groups = {{"Output",
                       {{"shard-mb", ValueKind::number, "N", "MiB of images in one shard",
                         std::to_string(kDefaultShardBytes >> 20)}}}}},
          [](Job& job, Options& options) {
            together(job.world, [&] {
              if (job.world.is_root()) {
                pack_and_report(options);
              }
            });
          }};
}

}  // namespace convoy
