#include "data/pack/publish.h"

#include <algorithm>

#include "base/overwriting.h"
#include "base/text.h"

namespace convoy {
namespace {

constexpr std::uint64_t kCompareBytes = std::uint64_t{4} << 20;

// As much of it as the file has.
std::string part_of(const File& file, std::uint64_t offset, std::uint64_t bytes) {
  std::string part(std::min(bytes, file.size() - std::min(offset, file.size())), '\0');
  file.read_at(offset, std::as_writable_bytes(std::span(part)));
  return part;
}

bool is_start_of(const File& start, const File& whole) {
  for (std::uint64_t at = 0; at < start.size(); at += kCompareBytes) {
    const std::string part = part_of(start, at, kCompareBytes);
    if (part != part_of(whole, at, part.size())) {
      return false;
    }
  }
  return true;
}

bool ends_with_samples(const File& old, const File& fresh, const ArrayPlace& samples) {
  for (std::uint64_t at = 0; at < samples.bytes && samples.bytes <= old.size();
       at += kCompareBytes) {
    const std::string part = part_of(old, old.size() - samples.bytes + at, kCompareBytes);
    if (part != part_of(fresh, samples.offset + at, part.size())) {
      return false;
    }
  }
  return samples.bytes <= old.size();
}

// Whether a file is this shard in any format, whole or damaged. It may be anything, so it is only
// searched, and never parsed.
bool is_form_of(const File& old, const File& fresh, const ShardEntry& entry,
                std::span<const std::string> classes) {
  const ArrayPlace& samples = entry.sample_bytes();
  const std::string head = part_of(old, 0, 2 * samples.offset + kCompareBytes);
  const auto place_of = [&](const std::string& text) -> std::size_t {
    return std::search(head.begin(), head.end(),
                       std::boyer_moore_searcher(text.begin(), text.end())) -
           head.begin();
  };
  const auto has_text = [&](const std::string& text) { return place_of(text) < head.size(); };
  const auto bytes_of = [&](const char* array) {
    return part_of(fresh, entry.arrays.at(array).offset, entry.arrays.at(array).bytes);
  };
  // HDF5 writes a text after its size, and of an array its place and size, in eight bytes each.
  const auto sized = [](std::uint64_t size) {
    return std::string(reinterpret_cast<const char*>(&size), sizeof size);
  };
  const auto has_class = [&](const std::string& name) {
    return has_text(sized(name.size()) + name);
  };
  const std::string checksums = bytes_of("checksums");
  const bool same_samples =
      has_text(sized(place_of(checksums)) + sized(checksums.size())) ||
      (has_text(bytes_of("labels")) && ends_with_samples(old, fresh, samples));
  // Its superblock has the size of the whole file.
  std::uint64_t whole = 0;
  head.copy(reinterpret_cast<char*>(&whole), sizeof whole, std::min<std::size_t>(head.size(), 40));
  const bool has_no_samples = head.starts_with("\x89HDF") && whole >= old.size() + samples.bytes &&
                              whole < 2 * entry.bytes + kCompareBytes && has_text("convoy_format");
  const auto has_array = [&](const char* array) {
    return !entry.arrays.contains(array) || has_text(bytes_of(array).substr(0, kCompareBytes));
  };
  return has_no_samples ||
         (same_samples && has_array("targets") && has_array("folds") &&
          std::ranges::all_of(classes.first(std::min<std::size_t>(classes.size(), 1000)),
                              has_class));
}

bool same_dataset(const Manifest& a, const Manifest& b) {
  const auto identity = [](const ShardEntry& entry) {
    const auto checksum = [&](const char* array) {
      return entry.arrays.contains(array) ? entry.arrays.at(array).checksum : 0;
    };
    return std::tuple(entry.name, checksum("checksums"), checksum("targets"), checksum("folds"));
  };
  return a.header.classes == b.header.classes && a.header.task == b.header.task &&
         a.header.pixels.stored_range() == b.header.pixels.stored_range() &&
         std::ranges::equal(a.shards, b.shards, {}, identity, identity);
}

std::optional<Manifest> sound_manifest_in(const Path& folder) try {
  return Manifest::read(folder);
} catch (const DamagedShard&) {
  return std::nullopt;
}

[[noreturn]] void refuse_to_replace(const Path& path) {
  throw InputError(
      "{} belongs to another dataset; pack into an empty folder, or remove the old shards",
      path.string());
}

void claim(const Path& path) {
  claim_for_writing(
      path, {}, [](const Path& /*path*/) { return true; }, "pack into an empty folder");
}

}  // namespace

bool publish_shards(const Path& folder, PendingDataset pending) {
  const Manifest& manifest = pending.manifest;
  const std::optional<Manifest> before = sound_manifest_in(folder);
  for (const ShardName& name : list_shards(folder)) {
    const Path path = folder / name.file_name();
    const auto entry = std::ranges::find(manifest.shards, name, &ShardEntry::name);
    if (entry == manifest.shards.end() || (before && !same_dataset(*before, manifest))) {
      refuse_to_replace(path);
    }
    const File old = File::open(path);
    const File fresh = File::open(pending.files.at(name).temporary());
    const bool same_size = old.size() == fresh.size();
    const bool is_start = is_start_of(old, fresh);
    if (is_start && same_size) {
      pending.files.erase(name);
    } else if (is_start || (before && same_size) ||
               is_form_of(old, fresh, *entry, manifest.header.classes)) {
      claim(path);
    } else {
      refuse_to_replace(path);
    }
  }
  const Path path = folder / kManifestFile;
  const std::string text = manifest.text();
  const bool is_new = !before || read_text_if_any(path) != text;
  if (is_new) {
    claim(path);
  }
  // Without this one the folder is not taken for a dataset of format 1 either.
  auto keystone = pending.files.extract(ShardName{"train"});
  for (auto& [name, file] : pending.files) {
    file.publish();
  }
  if (keystone) {
    keystone.mapped().publish();
  }
  if (is_new) {
    write_file(path, text);
  }
  return is_new || keystone || !pending.files.empty();
}

}  // namespace convoy
