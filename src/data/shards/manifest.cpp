#include "data/shards/manifest.h"

#include <xxhash.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace convoy {
namespace {

using Json = nlohmann::json;

std::string as_hex(std::uint64_t value) { return fmt::format("{:016x}", value); }

std::uint64_t from_hex(const Json& text) {
  const std::string digits = text;
  std::uint64_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return value;
}

// The first line holds the checksum of the rest.
std::string with_checksum(std::string_view rest) {
  return fmt::format("{{\"xxh3\": \"{}\",\n{}", as_hex(XXH3_64bits(rest.data(), rest.size())),
                     rest);
}

Json json_of(const ShardEntry& entry) {
  Json arrays;
  for (const auto& [name, place] : entry.arrays) {
    arrays[name] = {{"offset", place.offset}, {"bytes", place.bytes}};
    if (&place != &entry.sample_bytes()) {
      arrays[name]["xxh3"] = as_hex(place.checksum);
    }
  }
  return {{"file", entry.name.file_name()},
          {"samples", entry.samples},
          {"bytes", entry.bytes},
          {"frame_xxh3", as_hex(entry.frame_checksum)},
          {"arrays", arrays}};
}

ShardEntry entry_from(const Json& json) {
  const std::optional<ShardName> name = ShardName::parse(json.at("file"));
  ShardEntry entry{name.value_or(ShardName()), json.at("samples"), json.at("bytes"),
                   from_hex(json.at("frame_xxh3"))};
  bool inside = true;
  for (const auto& [key, array] : json.at("arrays").items()) {
    const ArrayPlace& place = entry.arrays[key] = {array.at("offset"), array.at("bytes"),
                                                   from_hex(array.value("xxh3", "0"))};
    inside = inside && place.offset <= entry.bytes && place.bytes <= entry.bytes - place.offset;
  }
  if (!name || !inside || entry.samples < 1 ||
      entry.arrays.contains("data") == entry.arrays.contains("images")) {
    throw Damage("its account of a shard is impossible");
  }
  return entry;
}

Json json_of(const Census& census) {
  return {{"fingerprint", as_hex(census.fingerprint)},
          {"samples", census.samples},
          {"class_counts", census.class_counts},
          {"target_mean", census.scale.mean},
          {"target_std", census.scale.std}};
}

Census census_from(const Json& json, const DatasetHeader& header) {
  const std::vector<double> mean = json.at("target_mean");
  Census census{from_hex(json.at("fingerprint")),
                json.at("samples"),
                json.at("class_counts"),
                {mean, json.at("target_std")}};
  const std::size_t targets = header.task == Task::regression ? header.classes.size() : 0;
  if (census.class_counts.size() != header.classes.size() - targets || mean.size() != targets ||
      census.scale.std.size() != targets) {
    throw Damage("its account of a split is impossible");
  }
  return census;
}

// Beyond kTaskNames if it is unknown.
std::size_t task_in(const Json& json) {
  return std::ranges::find(kTaskNames, json.at("task").get<std::string>()) - kTaskNames.begin();
}

DatasetHeader header_from(const Json& json) {
  const Normalisation normalisation{json.at("mean"), json.at("std")};
  DatasetHeader header{.classes = json.at("classes"),
                       .normalisation = normalisation,
                       .measured_pixels = json.at("measured_pixels"),
                       .sides = json.at("sides"),
                       .pixels = PixelFormat::from_json(json.at("pixels").dump()),
                       .rotated = json.at("rotated").get<std::int64_t>(),
                       .transparent = json.at("transparent").get<std::int64_t>(),
                       .val_is_test = json.at("val_is_test"),
                       .task = static_cast<Task>(task_in(json)),
                       .folds = json.at("folds"),
                       .groups = json.at("groups"),
                       .shuffled = json.at("shuffled")};
  const int channels = json.at("channels");
  const auto& [mean, std] = header.normalisation;
  if (header.classes.empty() || header.sides.size() != 4 || std::ranges::min(header.sides) < 1 ||
      std::ranges::max(header.sides) > kLongestSide || channels < 1 || channels > kMostChannels ||
      std::ssize(mean) != channels || std::ssize(std) != channels || std::ranges::min(std) <= 0) {
    throw Damage("its account of the images is impossible");
  }
  header.image = common_image(header.sides, channels);
  return header;
}

// A later Convoy may add keys and arrays that this one can pass over, but not these.
void require_known(const Json& json, const Path& path) {
  if (const int format = json.at("convoy_format"); format != kShardFormat) {
    throw InputError(
        "{} has shard format {}, and this Convoy reads up to format {}; use a newer Convoy",
        path.string(), format, kShardFormat);
  }
  if (task_in(json) == kTaskNames.size() || json.at("parts") != 1) {
    throw InputError(
        "{} is for a task that is unknown here, or is one of several parts; use a newer Convoy",
        path.string());
  }
}

}  // namespace

std::span<const ShardEntry> Manifest::shards_of(const std::string& split) const {
  const auto is_own = [&](const ShardEntry& entry) { return entry.name.split == split; };
  const auto first = std::ranges::find_if(shards, is_own);
  return {first, std::find_if_not(first, shards.end(), is_own)};
}

std::string Manifest::text() const {
  Json splits = Json::object();
  for (const auto& [name, census] : censuses) {
    splits[name] = json_of(census);
  }
  const Json whole = {
      {"convoy_format", kShardFormat},
      {"task", name_of(header.task)},
      {"classes", header.classes},
      {"targets", header.task == Task::classes ? Json::array() : Json(header.classes)},
      {"folds", header.folds},
      {"groups", header.groups},
      {"part", 0},
      {"parts", 1},
      {"origin", origin},
      {"shuffled", header.shuffled},
      {"splits", splits},
      {"channels", header.image.c},
      {"sides", std::vector<int>(header.sides.begin(), header.sides.end())},
      {"pixels", Json::parse(header.pixels.as_json())},
      {"rotated", header.rotated.value_or(0)},
      {"transparent", header.transparent.value_or(0)},
      {"mean", header.normalisation.mean},
      {"std", header.normalisation.std},
      {"measured_pixels", header.measured_pixels},
      {"val_is_test", header.val_is_test}};
  std::string rest;
  for (const auto& [key, value] : whole.items()) {
    rest += fmt::format(" \"{}\": {},\n", key, as_json(value));
  }
  std::vector<std::string> lines;
  std::ranges::transform(shards, std::back_inserter(lines),
                         [](const ShardEntry& entry) { return as_json(json_of(entry)); });
  return with_checksum(fmt::format("{} \"shards\": [\n  {}\n ]}}\n", rest, join(lines, ",\n  ")));
}

std::optional<Manifest> Manifest::read(const Path& folder) {
  const Path path = folder / kManifestFile;
  require_live_link(path);
  if (!path_exists(path)) {
    return std::nullopt;
  }
  return parse(as_text(read_file(path)), path);
}

Manifest Manifest::parse(std::string_view text, const Path& path) {
  if (with_checksum(text.substr(text.find('\n') + 1)) != text) {
    throw DamagedShard(path, "it does not match its checksum");
  }
  try {
    const Json json = Json::parse(text);
    require_known(json, path);
    Manifest manifest{header_from(json)};
    std::ranges::transform(json.at("shards"), std::back_inserter(manifest.shards), entry_from);
    const Json splits = json.value("splits", Json::object());
    for (const auto& [name, census] : splits.items()) {
      manifest.censuses[name] = census_from(census, manifest.header);
    }
    manifest.origin = json.value("origin", "");
    return manifest;
  } catch (const Json::exception&) {
    throw DamagedShard(path, "it lacks something that a manifest has");
  } catch (const Damage& damage) {
    throw DamagedShard(path, damage.what());
  }
}

}  // namespace convoy
