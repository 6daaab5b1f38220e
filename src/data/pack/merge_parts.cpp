// Makes one dataset of a folder's parts, without reading their images.
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/json.h"
#include "base/text.h"
#include "data/pack/folder_claim.h"
#include "data/pack/layout.h"
#include "data/pack/parts.h"

namespace convoy {
namespace {

struct FoundPart {
  Part part;
  Path folder;
  PartRecord record;
};

std::string some_of(std::span<const int> numbers) {
  constexpr std::size_t kShown = 50;
  return fmt::format("{}{}", fmt::join(numbers.first(std::min(numbers.size(), kShown)), ","),
                     numbers.size() > kShown ? ",..." : "");
}

std::vector<FoundPart> find_all_parts(const Path& dataset) {
  const std::vector<Part> listed = list_parts(dataset);
  if (listed.empty()) {
    throw InputError("{} has no parts to merge; pack them first, with --part 0/N and so on",
                     dataset.string());
  }
  if (listed.front().count != listed.back().count) {
    throw InputError(
        "{} has part {} and part {}, of different divisions; remove those of one from {}",
        dataset.string(), name_of(listed.front()), name_of(listed.back()),
        (dataset / kPartsFolder).string());
  }
  std::vector<FoundPart> parts;
  std::vector<int> missing;
  std::vector<int> unfinished;
  for (Part part{0, listed.front().count}; part.number < part.count; ++part.number) {
    const Path folder = folder_of_part(dataset, part);
    std::optional<PartRecord> record = PartRecord::read(folder);
    if (record && record->is_done) {
      parts.push_back({part, folder, std::move(*record)});
    } else {
      (path_exists(folder) ? unfinished : missing).push_back(part.number);
    }
  }
  if (const int count = listed.front().count; std::ssize(parts) < count) {
    std::vector<std::string> findings;
    for (const auto& [numbers, state] :
         {std::pair{&missing, "missing"}, {&unfinished, "unfinished"}}) {
      if (!numbers->empty()) {
        findings.push_back(fmt::format("part {} {} {}", some_of(*numbers),
                                       numbers->size() > 1 ? "are" : "is", state));
      }
    }
    throw InputError("of the {} parts of {}, {}; pack each, as with --part {}, and merge again",
                     count, dataset.string(), join(findings, ", and "),
                     name_of(Part{(missing.empty() ? unfinished : missing).front(), count}));
  }
  return parts;
}

// Empty if the first has all that the second says.
std::string difference_between(const PartOrigin& own, const PartOrigin& other) {
  const auto shown = [](const std::string& text) {
    return printable(text.empty() ? "unset" : text);
  };
  if (as_json(own.source) != as_json(other.source)) {
    return fmt::format("it is of {}, and not of {}", shown(own.source), shown(other.source));
  }
  for (const auto& [key, value] : other.settings) {
    if (const std::string before = own.settings.contains(key) ? own.settings.at(key) : "";
        as_json(before) != as_json(value)) {
      return fmt::format("its --{} was {}, and not {}", key, shown(before), shown(value));
    }
  }
  return other.contents.empty() || own.contents == other.contents
             ? ""
             : "the source had other files, labels or class names then";
}

void require_one_origin(std::span<const FoundPart> parts, const PartOrigin& asked) {
  std::map<std::string, int> votes;
  for (const FoundPart& own : parts) {
    ++votes[own.record.origin.mark()];
  }
  const FoundPart& usual = *std::ranges::max_element(
      parts, {}, [&](const FoundPart& own) { return votes[own.record.origin.mark()]; });
  for (const FoundPart& own : parts) {
    if (const std::string how = difference_between(own.record.origin, usual.record.origin);
        !how.empty()) {
      throw InputError("part {} does not match part {}: {}; pack it again as that one was",
                       name_of(own.part), name_of(usual.part), how);
    }
  }
  if (const std::string how = difference_between(usual.record.origin, asked); !how.empty()) {
    throw InputError("part {} does not match this command: {}; give --merge the parts' own line",
                     name_of(usual.part), how);
  }
}

void require_like_images(const FoundPart& own, const FoundPart& first) {
  const Manifest& a = own.record.manifest;
  const Manifest& b = first.record.manifest;
  const bool is_plain = a.shards.front().is_plain();
  const auto refuse = [&](const char* what, const char* remedy) {
    throw InputError("part {} does not match part {} in {}; pack all parts again with {}",
                     name_of(own.part), name_of(first.part), what, remedy);
  };
  if (a.header.classes != b.header.classes) {
    refuse("its classes", "one --classes file, or with none");
  }
  if (a.header.pixels.as_json() != b.header.pixels.as_json()) {
    refuse("how its pixels are read", "--value-range and --alpha");
  }
  if (is_plain != b.shards.front().is_plain() || (is_plain && a.header.sides != b.header.sides)) {
    refuse("its images' sizes, so that not both can be stored as pixels",
           "--store jpeg, or in one part");
  }
  if (is_plain && a.header.image.c != b.header.image.c) {
    refuse("its images' channels", "--channels");
  }
}

DatasetHeader joined_header(std::span<const FoundPart> parts) {
  DatasetHeader whole = parts.front().record.manifest.header;
  for (const FoundPart& part : parts.subspan(1)) {
    require_like_images(part, parts.front());
    const DatasetHeader& own = part.record.manifest.header;
    for (std::size_t i = 0; i < own.sides.size(); ++i) {
      whole.sides[i] = i % 2 == 0 ? std::min(whole.sides[i], own.sides[i])
                                  : std::max(whole.sides[i], own.sides[i]);
    }
    whole.image = common_image(whole.sides, std::max(whole.image.c, own.image.c));
    whole.rotated = whole.rotated.value_or(0) + own.rotated.value_or(0);
    whole.transparent = whole.transparent.value_or(0) + own.transparent.value_or(0);
  }
  PixelMoments moments(whole.image.c);
  for (const FoundPart& part : parts) {
    moments.add(part.record.moments.value_or(PixelMoments(whole.image.c)));
  }
  whole.normalisation = moments.normalisation();
  whole.measured_pixels = moments.pixels;
  return whole;
}

// A part of whole archives is only as mixed as those are. This is Pearson's chi-squared of parts
// against classes, beyond what chance gives: the classes' shares may be off by a third or so.
bool have_like_classes(std::span<const Census> parts, const Census& whole) {
  const auto total_of = [](const Census& census) {
    return static_cast<double>(std::reduce(census.samples.begin(), census.samples.end()));
  };
  double squares = 0;
  double cells = 0;
  for (const Census& part : parts) {
    for (std::size_t i = 0; i < whole.class_counts.size(); ++i) {
      const double expected =
          static_cast<double>(whole.class_counts[i]) * total_of(part) / total_of(whole);
      if (expected > 0) {
        squares += std::pow(static_cast<double>(part.class_counts[i]) - expected, 2) / expected;
        ++cells;
      }
    }
  }
  return squares <= cells + 4 * std::sqrt(2 * cells) + 0.1 * total_of(whole);
}

class Merger {
 public:
  Merger(Path dataset, std::vector<FoundPart> parts) : dataset_(std::move(dataset)) {
    manifest_.origin = parts.front().record.origin.mark();
    std::erase_if(parts, [](const FoundPart& own) { return own.record.manifest.shards.empty(); });
    const auto have = [&](const char* split) {
      return std::ranges::any_of(parts, [&](const FoundPart& own) {
        return !own.record.manifest.shards_of(split).empty();
      });
    };
    if (!have("train")) {
      throw InputError("the parts of {} have no training samples; check their source",
                       dataset_.string());
    }
    manifest_.header = joined_header(parts);
    const bool carves = parts.front().record.origin.settings["val-fraction"] != "0";
    manifest_.header.val_is_test = !carves && !have("val") && have("test");
    std::map<std::string, int> counts;
    for (const FoundPart& own : parts) {
      audience_.withhold(own.record.mask);
      for (ShardEntry entry : own.record.manifest.shards) {
        const Path path = own.folder / entry.name.file_name();
        const std::string split =
            entry.name.split == "test" && manifest_.header.val_is_test ? "val" : entry.name.split;
        entry.name = {split, counts[split]++};
        locate(entry, path, own.part);
        manifest_.shards.push_back(std::move(entry));
      }
    }
    sort_shards(manifest_);
    parts_ = std::move(parts);
  }

  PackOutcome merge(FolderClaim& claim, const PackListener& listener) {
    for (const ShardName& name : list_shards(dataset_)) {
      if (!places_.contains(name) || places_[name] != dataset_ / name.file_name()) {
        throw InputError("{} belongs to another dataset; remove it",
                         (dataset_ / name.file_name()).string());
      }
    }
    std::int64_t done = 0;
    add_censuses(manifest_, [&](const ShardName& name) {
      listener.progress("merging", ++done, std::ssize(places_));
      return places_.at(name);
    });
    if (manifest_.header.shuffled && parts_.front().record.has_whole_archives &&
        !have_like_classes(training_censuses(), manifest_.censuses.at("train"))) {
      manifest_.header.shuffled = false;
      listener.note(
          "the parts' archives differ in their classes, so these shards are not mixed enough for "
          "--shuffle blocks; parts that are packed without --classes are dealt out by sample");
    }
    claim.confirm();
    for (const auto& [name, path] : places_) {
      std::filesystem::permissions(path, static_cast<std::filesystem::perms>(audience_.mask()),
                                   std::filesystem::perm_options::remove);
      std::filesystem::rename(path, dataset_ / name.file_name());
    }
    File::open(dataset_).sync();
    const PrivateWriting privately(audience_);
    write_file(dataset_ / kManifestFile, manifest_.text());
    return {true, manifest_.header, count_samples(manifest_)};
  }

 private:
  // A merge that was interrupted has renamed some.
  void locate(const ShardEntry& entry, const Path& path, Part part) {
    const Path merged = dataset_ / entry.name.file_name();
    const Path& place = places_[entry.name] = path_exists(path) ? path : merged;
    if (std::error_code absent; std::filesystem::file_size(place, absent) != entry.bytes) {
      throw InputError("part {} has lost {}, or some of it; pack it again", name_of(part),
                       path.string());
    }
  }

  std::vector<Census> training_censuses() const {
    std::vector<Census> censuses;
    std::span entries = manifest_.shards_of("train");
    for (const FoundPart& own : parts_) {
      const std::size_t count = own.record.manifest.shards_of("train").size();
      censuses.push_back(take_census(manifest_.header, count, [&](std::size_t shard) {
        return index_in(places_.at(entries[shard].name), entries[shard], manifest_.header);
      }));
      entries = entries.subspan(count);
    }
    return censuses;
  }

  Path dataset_;
  Audience audience_{dataset_};
  std::vector<FoundPart> parts_;  // that have samples
  Manifest manifest_;
  std::map<ShardName, Path> places_;
};

}  // namespace

PackOutcome merge_parts(const Path& dataset, const PartOrigin& asked,
                        const PackListener& listener) {
  // Two parts that finish together may both come here.
  FolderClaim claim(dataset, [&] { listener.progress("waiting for another merge", 0, 0); });
  PackOutcome outcome;
  if (const std::optional<Manifest> merged = Manifest::read(dataset)) {
    if (!merged->origin.starts_with(asked.source_mark())) {
      throw InputError("{} holds a dataset that was not merged from parts of {}; check both paths",
                       dataset.string(), printable(asked.source));
    }
    outcome = {false, merged->header, count_samples(*merged)};
  } else {
    std::vector<FoundPart> parts = find_all_parts(dataset);
    require_one_origin(parts, asked);
    outcome = Merger(dataset, std::move(parts)).merge(claim, listener);
  }
  for (const Part part : list_parts(dataset)) {
    std::error_code ignored;  // the dataset is whole by now
    std::filesystem::remove_all(folder_of_part(dataset, part), ignored);
  }
  ::rmdir((dataset / kPartsFolder).c_str());
  return outcome;
}

}  // namespace convoy
