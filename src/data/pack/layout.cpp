#include "data/pack/layout.h"

#include <algorithm>

#include "base/in_order.h"
#include "kernels/common/random.h"

namespace convoy {

Layout::Layout(Intake& intake, const ClassTable& classes, const PackOptions& options,
               const PackListener& listener)
    : intake_(intake),
      classes_(classes),
      options_(options),
      listener_(listener),
      plan_(intake, classes, options, listener),
      records_(intake.spool(), header_, intake.pixels().is_plain(), options) {
  header_.val_is_test = plan_.val_is_test();
}

DatasetHeader Layout::describe() const {
  DatasetHeader header{.classes = classes_.names,
                       .task = options_.task,
                       .folds = options_.folds,
                       .groups = intake_.groups(),
                       .shuffled = options_.shuffles,
                       .is_part = options_.part.has_value()};
  intake_.pixels().describe(header, listener_);
  return header;
}

PixelMoments Layout::measure() {
  constexpr std::size_t kMeasuredAtOnce = 32;
  PixelMoments moments(header_.image.c);
  PixelMoments deep(header_.image.c);  // these have to be read again
  InOrder<std::vector<PixelMoments>> tasks(options_.threads, [&](const auto& results) {
    std::ranges::for_each(results, [&](const PixelMoments& own) { deep.add(own); });
  });
  std::vector<Spooled> task;
  const auto submit = [&] {
    tasks.add([this, samples = std::exchange(task, {})] {
      std::vector<PixelMoments> results(samples.size());
      std::ranges::transform(samples, results.begin(),
                             [&](const Spooled& own) { return records_.moments_of(own); });
      return results;
    });
  };
  std::int64_t done = 0;
  plan_.for_each(SplitName::train, [&](const Spooled& sample) {
    if (sample.facts.type == DType::u8) {
      moments.add(sample.moments);
    } else if (task.push_back(sample); task.size() == kMeasuredAtOnce) {
      submit();
    }
    listener_.progress("measuring", ++done, intake_.size());
  });
  submit();
  tasks.finish();
  moments.add(deep);
  return moments;
}

void Layout::write(const Path& folder, const Manifest& written, const TakeShard& take) {
  using enum SplitName;
  std::int64_t done = 0;
  // A shuffled split frees the spool as it goes only if the others have left it.
  for (const SplitName split :
       options_.shuffles ? std::array{val, test, train} : std::array{train, val, test}) {
    ShardWriter writer(folder, name_of(split), written.shards_of(name_of(split)), records_,
                       classes_, intake_.spool(), take);
    const auto add = [&](const Spooled& sample) {
      writer.add(sample);
      listener_.progress("writing", ++done, intake_.size());
    };
    if (split == train && options_.shuffles) {
      SpooledList shuffled(folder, true);
      plan_.for_each(split, [&](const Spooled& sample) { shuffled.add(sample); });
      shuffled.for_each(add);
    } else {
      plan_.for_each(split, add);
    }
    writer.finish();
  }
}

// A part has a range of the lots, so the parts in a row have the order of a whole pack.
Source with_lots(const Source& source, Part part) {
  Source drawn = source;
  drawn.scan = [scan = source.scan, part](const Emit& emit) {
    const kernels::Random random(0, kernels::Purpose::blocks, 0);
    std::uint64_t number = 0;
    scan([&](SourceSample sample) {
      const bool trains = sample.split == SplitName::train;
      const std::uint64_t lot = trains ? random.bits(number++) : 0;
      if (!trains || range_of_lot(lot, part.count) == static_cast<std::size_t>(part.number)) {
        sample.lot = lot * part.count;  // its place within that range
        emit(std::move(sample));
      }
    });
  };
  return drawn;
}

void sort_shards(Manifest& manifest) {
  std::ranges::sort(manifest.shards, {}, [](const ShardEntry& entry) {
    return std::pair(std::ranges::find(kSplitNames, entry.name.split), entry.name.number);
  });
}

SplitCounts count_samples(const Manifest& manifest) {
  SplitCounts samples{};
  for (std::size_t split = 0; split < kSplitNames.size(); ++split) {
    for (const ShardEntry& entry : manifest.shards_of(kSplitNames[split])) {
      samples[split] += entry.samples;
    }
  }
  return samples;
}

std::shared_ptr<const ShardIndex> index_in(const Path& path, const ShardEntry& entry,
                                           const DatasetHeader& header) {
  return std::make_shared<ShardIndex>(read_index(open_shard(path, entry), entry, header));
}

void add_censuses(Manifest& manifest, const std::function<Path(const ShardName&)>& path_of) {
  for (const char* split : kSplitNames) {
    const std::span entries = manifest.shards_of(split);
    const auto index_of = [&](std::size_t shard) {
      return index_in(path_of(entries[shard].name), entries[shard], manifest.header);
    };
    if (!entries.empty()) {
      manifest.censuses[split] = take_census(manifest.header, entries.size(), index_of);
    }
  }
}

}  // namespace convoy
