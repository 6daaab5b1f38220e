#include "data/pack/part_record.h"

#include <xxhash.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace convoy {
namespace {

std::string hash_in_hex(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace

std::string PartOrigin::source_mark() const { return hash_in_hex(as_json(source)); }

std::string PartOrigin::mark() const {
  return source_mark() + hash_in_hex(as_json(settings) + contents);
}

void PartRecord::write(const Path& folder) const {
  nlohmann::json record = {{"source", origin.source},
                           {"settings", origin.settings},
                           {"contents", origin.contents},
                           {"listing", listing},
                           {"attempt", attempt},
                           {"done", is_done},
                           {"whole_archives", has_whole_archives},
                           {"mask", mask},
                           {"manifest", manifest.shards.empty() ? "" : manifest.text()}};
  if (moments) {
    record["pixels"] = moments->pixels;
    for (const long double sum : moments->sums) {
      record["sums"].push_back(fmt::format("{:a}", sum));  // JSON's numbers would round it
    }
  }
  record["xxh3"] = hash_in_hex(as_json(record));
  write_file(folder / kFile, as_json(record) + "\n");
}

std::optional<PartRecord> PartRecord::read(const Path& folder) {
  auto json = nlohmann::json::parse(read_text_if_any(folder / kFile), nullptr, false);
  if (!json.is_object()) {
    return std::nullopt;
  }
  const nlohmann::json checksum = json["xxh3"];
  json.erase("xxh3");
  if (checksum != hash_in_hex(as_json(json))) {
    return std::nullopt;
  }
  PartRecord record{{json["source"], json["settings"], json["contents"]},
                    json["listing"],
                    json["attempt"],
                    json["done"],
                    json["whole_archives"],
                    json["mask"]};
  if (json.contains("pixels")) {
    PixelMoments& moments = record.moments.emplace();
    moments.pixels = json["pixels"];
    for (const std::string sum : json["sums"]) {
      moments.sums.push_back(std::stold(sum));
    }
  }
  if (const std::string text = json["manifest"]; !text.empty()) {
    record.manifest = Manifest::parse(text, folder / kFile);
  }
  return record;
}

std::string name_of(Part part) { return fmt::format("{}/{}", part.number, part.count); }

Path folder_of_part(const Path& dataset, Part part) {
  return dataset / kPartsFolder / fmt::format("{}-of-{}", part.number, part.count);
}

std::vector<Part> list_parts(const Path& dataset) {
  std::vector<Part> parts;
  std::error_code absent;
  for (const Path& path : list_folder(dataset / kPartsFolder, absent)) {
    const std::vector<std::string> words = split(path.filename().string(), "-");
    if (words.size() != 3) {
      continue;
    }
    const Part part{parse_number<int>(words[0]).value_or(0),
                    parse_number<int>(words[2]).value_or(0)};
    if (part.number < part.count && part.count <= kMostParts &&
        folder_of_part(dataset, part) == path) {
      parts.push_back(part);
    }
  }
  std::ranges::sort(parts, {}, [](Part part) { return std::pair(part.count, part.number); });
  return parts;
}

}  // namespace convoy
