#include "run/api/pack.h"

#include "base/error.h"
#include "run/launch/cores.h"
#include "run/setup/class_list.h"

namespace convoy {
namespace {

PackOptions pack_options(const PackSpec& spec) {
  const std::string& encoding = *spec.ambiguity.encoding;
  return {.shard_bytes = std::int64_t{*spec.shard_mb} << 20,
          .short_side = spec.short_side.value_or(0),
          .store = *spec.store,
          .quality = *spec.quality,
          .channels = spec.channels.value_or(0),
          .apply_exif = *spec.apply_exif,
          .val_fraction = *spec.val_fraction,
          .skip_bad = *spec.skip_bad,
          .classes = spec.classes.list.given() ? read_class_list(*spec.classes.list, encoding)
                                               : std::vector<std::string>(),
          .first_label = *spec.classes.first_label,
          .encoding = encoding,
          .threads = spec.threads.value_or(count_cpus())};
}

ImportOptions import_options(const PackSpec& spec) {
  const AmbiguityOptions& options = spec.ambiguity;
  const std::vector<double> sides = options.image_shape.value_or({});
  const std::vector<double> range = options.value_range.value_or({});
  if (!range.empty() && (range.size() != 2 || range[0] == range[1])) {
    throw InputError("--value-range takes two different numbers, for black and white");
  }
  return {.format = *options.format,
          .top_folders = *options.top_folders,
          .labels = spec.classes.labels.value_or(""),
          .image_key = options.image_key.value_or(""),
          .label_key = options.label_key.value_or(""),
          .encoding = *options.encoding,
          .layout = *options.layout,
          .image_shape = {sides.begin(), sides.end()},
          .value_range = range};
}

}  // namespace

PackResult pack(const PackSpec& spec, Logger& logger) {
  return import_and_pack(spec.source, spec.folder, import_options(spec), pack_options(spec),
                         logger);
}

}  // namespace convoy
