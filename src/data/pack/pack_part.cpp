// One part of a source, which goes on where it was interrupted.
#include <xxhash.h>

#include <algorithm>

#include "base/text.h"
#include "data/pack/folder_claim.h"
#include "data/pack/layout.h"
#include "data/pack/parts.h"
#include "data/pack/tally.h"
#include "data/pack/target_table.h"

namespace convoy {
namespace {

bool is_in(Part part, std::int64_t number, std::int64_t total) {
  return number * part.count / total == part.number;
}

// In turns where they are to be shuffled, so that each part has some from all over the source.
Source with_own_archives(const Source& source, Part part, bool in_turns) {
  Source own = source;
  own.scan = [=, scan = source.scan_archives,
              total = std::ssize(source.archives)](const Emit& emit) {
    scan(
        [&](std::int64_t number) {
          return in_turns ? number % part.count == part.number : is_in(part, number, total);
        },
        emit);
  };
  return own;
}

// A range of each split, but for a training split that is dealt out by lot.
Source with_own_samples(const Source& source, Part part, const SplitCounts& listed, bool by_lot) {
  Source own = with_lots(source, by_lot ? part : Part());
  own.expected = source.expected / part.count;
  own.scan = [=, scan = own.scan](const Emit& emit) {
    SplitCounts seen{};
    scan([&](SourceSample sample) {
      const int split = static_cast<int>(sample.split);
      if (seen[split] == listed[split]) {
        throw Error("the source grew while it was being packed; pack all parts again");
      }
      if (is_in(part, seen[split]++, listed[split]) || (by_lot && split == 0)) {
        emit(std::move(sample));
      }
    });
  };
  return own;
}

// As far as all parts see it. The same labels are other classes under another list of names.
std::string contents_of(const Source& source, const PackOptions& options, std::uint64_t listing) {
  std::string names = join(source.archives, "\n") + join(source.classes, "\n");
  for (const ClassNames* file : {&options.classes, &source.class_file}) {
    for (const auto* list : {&file->lines, &file->keys, &file->names}) {
      names += join(*list, "\n");
    }
  }
  return fmt::format(" {:x}", XXH3_64bits_withSeed(names.data(), names.size(), listing));
}

// Null unless the parts have been merged already.
std::optional<Manifest> require_room_for_parts(const Path& dataset, const PartOrigin& origin) {
  std::optional<Manifest> merged = Manifest::read(dataset);
  if (merged ? merged->origin != origin.mark()
             : path_exists(dataset) && !list_shards(dataset).empty()) {
    throw InputError("{} holds shards already; pack into an empty folder{}", dataset.string(),
                     path_exists(dataset / kPartsFolder) ? ", or finish it with --merge" : "");
  }
  return merged;
}

bool can_go_on(const PartRecord& earlier, const PartRecord& now, const Path& folder) {
  return earlier.origin.mark() == now.origin.mark() && earlier.listing == now.listing &&
         (earlier.is_done || earlier.attempt == now.attempt) &&
         std::ranges::all_of(earlier.manifest.shards, [&](const ShardEntry& entry) {
           std::error_code absent;
           return std::filesystem::file_size(folder / entry.name.file_name(), absent) ==
                  entry.bytes;
         });
}

void clear_part(const Path& folder, bool keeps_shards) {
  std::error_code ignored;
  for (const Path& path : list_folder(folder, ignored)) {
    const Path name = path.filename();
    if (name != FolderClaim::kLock && name != PartRecord::kFile &&
        !(keeps_shards && ShardName::parse(name))) {
      std::filesystem::remove(path);
    }
  }
}

void write_part(Intake& intake, const ClassTable& classes, const PackOptions& options,
                const PackListener& listener, const Path& folder, FolderClaim& claim,
                PartRecord& record) {
  Layout layout(intake, classes, options, listener);
  DatasetHeader& header = layout.header();
  header.normalisation = {std::vector(header.image.c, 0.0), std::vector(header.image.c, 1.0)};
  if (!record.moments) {
    record.moments = layout.measure();
  }
  record.mask = options.audience != nullptr ? options.audience->mask() : 0;
  const Manifest written = record.manifest;
  if (!written.shards.empty()) {
    listener.note(fmt::format("going on after its {} shard(s)", written.shards.size()));
  }
  record.manifest.header = header;
  layout.write(folder, written, [&](const ShardEntry& entry, PendingFile file) {
    claim.confirm();
    file.publish();
    record.manifest.shards.push_back(entry);
    sort_shards(record.manifest);
    record.write(folder);
  });
}

}  // namespace

PackOutcome pack_part(const Source& source, const Path& dataset, Part part, PartOrigin origin,
                      const std::string& build, PackOptions options, const PackListener& listener) {
  options.part = part;
  // All parts must come to the same classes, for which each lists all labels, unless it is told.
  const bool by_archive = !options.classes.empty() && std::ssize(source.archives) >= part.count;
  if (by_archive) {
    options.accepted.insert({Doubt::one_class, Doubt::many_classes});
  }
  const Source listed = by_archive ? with_own_archives(source, part, options.shuffles) : source;
  const Tally tally(listed, options, {listener.progress});
  const std::vector<Label>& labels = tally.census.labels();
  if (tally.listed[0] + tally.listed[1] > 0) {
    SplitPlan::foresee(labels, options);
  }
  const ClassTable classes =
      labels.empty() ? ClassTable() : make_target_table(source, labels, options, listener);
  origin.contents += contents_of(source, options, by_archive ? 0 : tally.hash);
  if (const std::optional<Manifest> merged = require_room_for_parts(dataset, origin)) {
    return {false, merged->header, count_samples(*merged)};
  }

  const Path folder = folder_of_part(dataset, part);
  make_writable_folder(folder.parent_path(), "choose another folder for the shards");
  ::mkdir(folder.c_str(), S_IRWXU);  // who may read its shards is settled when they are merged
  FolderClaim claim(folder);
  PartRecord record{.origin = std::move(origin),
                    .listing = tally.hash,
                    .attempt = fmt::format("{} {}", build, options.skip_bad),
                    .has_whole_archives = by_archive};
  if (auto earlier = PartRecord::read(folder); earlier && can_go_on(*earlier, record, folder)) {
    record = std::move(*earlier);
  } else {
    std::filesystem::remove(folder / PartRecord::kFile);
    clear_part(folder, false);
    record.write(folder);
  }
  const bool is_new = !record.is_done;
  if (is_new) {
    raise_open_file_limit();
    Intake intake(by_archive ? with_lots(listed)
                             : with_own_samples(source, part, tally.listed, options.shuffles),
                  folder, options, listener, labels);
    if (intake.labels().size() != labels.size()) {
      throw Error("the source's labels changed while it was being packed; pack all parts again");
    }
    if (intake.size() > 0) {
      write_part(intake, classes, options, listener, folder, claim, record);
    }
    record.is_done = true;
    claim.confirm();
    record.write(folder);
  }
  clear_part(folder, true);
  return {is_new, record.manifest.header, count_samples(record.manifest)};
}

}  // namespace convoy
