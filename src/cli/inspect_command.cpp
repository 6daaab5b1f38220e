#include "cli/commands.h"
#include "cli/inspect.h"
#include "data/shard.h"
#include "report/history.h"

namespace convoy {
namespace {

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
