#include "data/pack/split_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "kernels/common/random.h"

namespace convoy {
namespace {

// A class gives its share, and keeps one sample at least.
std::int64_t share_of(std::int64_t total, double fraction) {
  const std::int64_t share = std::llround(fraction * static_cast<double>(total));
  return total == 0 ? 0 : std::min(std::max<std::int64_t>(share, 1), total - 1);
}

// -1 if it is not among them.
std::ptrdiff_t place_among(const std::vector<std::uint64_t>& sorted, std::uint64_t hash) {
  const auto found = std::ranges::lower_bound(sorted, hash);
  return found != sorted.end() && *found == hash ? found - sorted.begin() : -1;
}

bool carves(const PackOptions& options) { return options.val_fraction > 0 || options.folds > 0; }

bool carves_each_class(const PackOptions& options) {
  return options.val_fraction > 0 && options.task == Task::classes && options.folds == 0 &&
         !options.by_groups;
}

}  // namespace

SplitCounts SplitPlan::foresee(std::span<const Label> labels, const PackOptions& options) {
  const double fraction = options.val_fraction;
  SplitCounts counts{};
  auto& [train, val, test] = counts;
  std::int64_t carved = 0;
  for (const Label& label : labels) {
    std::ranges::transform(counts, label.samples, counts.begin(), std::plus{});
    carved += share_of(label.samples[0], fraction);
  }
  if (options.by_groups && !carves(options) && val + test == 0) {
    throw InputError("--group-key has no effect on one split; add --folds or --val-fraction");
  }
  if (fraction == 0) {
    return val == 0 && !carves(options) ? SplitCounts{train, test, 0} : counts;
  }
  if (val > 0) {
    throw InputError("the source has a validation split of its own; leave out --val-fraction");
  }
  val = carves_each_class(options) ? carved : share_of(train, fraction);
  if (val == 0) {
    throw InputError("no class has two samples to carve a split from; leave out --val-fraction");
  }
  train -= val;
  return counts;
}

SplitPlan::SplitPlan(Intake& intake, const ClassTable& table, const PackOptions& options,
                     const PackListener& listener)
    : intake_(intake),
      options_(options),
      val_is_test_(!carves(options) && !options.part && intake.list(SplitName::val).size() == 0 &&
                   intake.list(SplitName::test).size() > 0) {
  if (!options.part) {
    foresee(intake.labels(), options);
  }
  find_copies();
  for (const Label& label : intake.labels()) {
    originals_.push_back(label.samples.front());
  }
  if (!copied_.empty()) {
    tell_of_copies(listener);
  }
  if (options.by_groups) {
    tell_of_shared_groups(listener);
  }
  if (options.part && carves(options)) {
    carve_by_pixels();
  } else if (carves_each_class(options)) {
    carve_each_class();
  } else if (carves(options)) {
    places_ = split_by_strata(grouped_samples(), table, options, listener);
  }
}

void SplitPlan::find_copies() {
  std::vector<std::uint64_t> hashes;
  hashes.reserve(intake_.size());
  for (const SplitName split : {SplitName::train, SplitName::val, SplitName::test}) {
    intake_.list(split).for_each(
        [&](const Spooled& sample) { hashes.push_back(sample.facts.hash); });
  }
  std::ranges::sort(hashes);
  for (std::size_t i = 1; i < hashes.size(); ++i) {
    if (hashes[i] == hashes[i - 1] && (copied_.empty() || copied_.back() != hashes[i])) {
      copied_.push_back(hashes[i]);
    }
  }
}

void SplitPlan::tell_of_copies(const PackListener& listener) {
  struct Original {
    std::int32_t label = -1;
    SplitName split{};
  };
  std::vector<Original> firsts(copied_.size());
  std::map<std::string, std::pair<std::int64_t, std::string>> kinds;  // a count, and an example
  for (const SplitName split : {SplitName::train, SplitName::val, SplitName::test}) {
    std::int64_t index = -1;
    intake_.list(split).for_each([&](const Spooled& sample) {
      ++index;
      const std::ptrdiff_t place = place_among(copied_, sample.facts.hash);
      if (place < 0) {
        return;
      }
      const auto count = [&](const std::string& kind) {
        const std::string name =
            sample.name.empty() ? fmt::format("number {}", index) : sample.name;
        ++kinds.try_emplace(kind, 0, name).first->second.first;
      };
      Original& first = firsts[place];
      if (first.label < 0) {
        first = {sample.facts.label, split};
        return;
      }
      originals_[sample.facts.label] -= split == SplitName::train ? 1 : 0;
      if (first.split != split) {
        count(fmt::format("{} image(s) are copies of images in {}, which flatters their score",
                          name_of(split), name_of(first.split)));
      } else if (split == SplitName::train && carves(options_)) {
        count("image(s) are copies of others, and stay on their side of the carved split");
      }
      if (first.label != sample.facts.label) {
        count("image(s) are copies of images that have another label");
      }
    });
  }
  for (const auto& [kind, found] : kinds) {
    listener.note(
        fmt::format("{} {}, such as {}", with_commas(found.first), kind, printable(found.second)));
  }
}

void SplitPlan::tell_of_shared_groups(const PackListener& listener) {
  std::vector<bool> trained(intake_.groups());
  for (const SplitName split : {SplitName::train, SplitName::val, SplitName::test}) {
    std::int64_t shared = 0;
    std::string example;
    intake_.list(split).for_each([&](const Spooled& sample) {
      if (const std::int32_t group = sample.facts.group; group >= 0 && split == SplitName::train) {
        trained[group] = true;
      } else if (group >= 0 && trained[group] && ++shared == 1) {
        example = sample.name.empty() ? "" : ", such as " + printable(sample.name);
      }
    });
    if (shared > 0) {
      listener.note(fmt::format(
          "{} of the source's {} image(s) are in groups that train has too, which flatters their "
          "score{}; --split-key none with --val-fraction or --folds splits anew",
          with_commas(shared), name_of(split), example));
    }
  }
}

void SplitPlan::for_each(SplitName split, const std::function<void(const Spooled&)>& use) {
  const auto all_of = [&](SplitName own) { intake_.list(own).for_each(use); };
  if (!places_.empty() &&
      (split == SplitName::train || (split == SplitName::val && options_.val_fraction > 0))) {
    auto place = places_.begin();
    Spooled placed;
    intake_.list(SplitName::train).for_each([&](const Spooled& sample) {
      if (const std::int8_t own = *place++; (own == kCarved) == (split == SplitName::val)) {
        placed = sample;
        placed.facts.fold = std::max<int>(own, 0);
        use(placed);
      }
    });
  } else if (!val_is_test_ || split == SplitName::train) {
    all_of(split);
  } else if (split == SplitName::val) {
    all_of(SplitName::test);
  }
}

// At random, but always the same. A copy goes where its original went.
void SplitPlan::carve_each_class() {
  std::vector<std::int64_t> seen(originals_.size());
  std::vector<std::optional<bool>> sides(copied_.size());
  intake_.list(SplitName::train).for_each([&](const Spooled& sample) {
    const std::ptrdiff_t place = place_among(copied_, sample.facts.hash);
    std::optional<bool> own;
    std::optional<bool>& side = place < 0 ? own : sides[place];
    if (!side) {
      const std::int32_t label = sample.facts.label;
      const kernels::Random random(options_.split_seed, kernels::Purpose::shuffle, label);
      side = static_cast<std::int64_t>(random.permute(seen[label]++, originals_[label])) <
             share_of(originals_[label], options_.val_fraction);
    }
    places_.push_back(side == true ? kCarved : 0);
  });
}

// A part knows nothing of the others, so an image's own pixels decide, and its copies follow it.
void SplitPlan::carve_by_pixels() {
  const kernels::Random random(options_.split_seed, kernels::Purpose::split, 1);
  intake_.list(SplitName::train).for_each([&](const Spooled& sample) {
    places_.push_back(random.uniform(sample.facts.hash) < options_.val_fraction ? kCarved : 0);
  });
}

// Copies of an image tie their groups into one, which has the number of its first sample.
std::vector<GroupedSample> SplitPlan::grouped_samples() {
  std::vector<GroupedSample> samples;
  const auto root_of = [&](std::int32_t at) {
    while (samples[at].group != at) {
      at = samples[at].group = samples[samples[at].group].group;
    }
    return at;
  };
  std::vector<std::int32_t> first_of_group(intake_.groups(), -1);
  std::vector<std::int32_t> first_of_copies(copied_.size(), -1);
  intake_.list(SplitName::train).for_each([&](const Spooled& sample) {
    const auto own = static_cast<std::int32_t>(samples.size());
    samples.push_back({sample.facts.label, own});
    const auto tie = [&](std::vector<std::int32_t>& firsts, std::ptrdiff_t place) {
      if (place >= 0) {
        firsts[place] = firsts[place] < 0 ? own : firsts[place];
        const auto [low, high] = std::ranges::minmax({root_of(firsts[place]), root_of(own)});
        samples[high].group = low;
      }
    };
    tie(first_of_group, sample.facts.group);
    tie(first_of_copies, place_among(copied_, sample.facts.hash));
  });
  for (GroupedSample& sample : samples) {
    sample.group = root_of(sample.group);
  }
  return samples;
}

}  // namespace convoy
