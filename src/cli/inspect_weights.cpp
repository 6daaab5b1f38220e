// Describes a weights file or a checkpoint.
#include <numeric>

#include "base/error.h"
#include "base/safetensors.h"
#include "base/text.h"
#include "cli/inspect.h"
#include "cli/json_output.h"

namespace convoy {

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

}  // namespace convoy
