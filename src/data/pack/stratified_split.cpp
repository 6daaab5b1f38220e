#include "data/pack/stratified_split.h"

#include <algorithm>

#include "base/text.h"
#include "data/pack/partition.h"

namespace convoy {
namespace {

constexpr std::size_t kStratifiedTargets = 4;
constexpr int kQuantiles = 10;

class Strata {
 public:
  Strata(std::span<const GroupedSample> samples, const ClassTable& table, Task task)
      : table_(table),
        task_(task),
        edges_(task == Task::regression ? std::min(table.names.size(), kStratifiedTargets) : 0) {
    for (std::size_t target = 0; target < edges_.size(); ++target) {
      std::vector<float> values(samples.size());
      std::ranges::transform(samples, values.begin(), [&](const GroupedSample& sample) {
        return value_of(sample.label, target);
      });
      std::ranges::sort(values);
      for (int edge = 1; edge < kQuantiles; ++edge) {
        edges_[target].push_back(values[values.size() * edge / kQuantiles]);
      }
    }
  }

  // Stratum 0 has all samples, and the next ones the classes or tags.
  void add(const GroupedSample& sample, std::vector<Membership>& members) const {
    members.push_back({sample.group, 0});
    if (task_ == Task::classes) {
      members.push_back({sample.group, 1 + table_.indices[sample.label]});
    } else if (task_ == Task::multi_label) {
      for (const TargetEntry& tag : table_.targets[sample.label]) {
        members.push_back({sample.group, 1 + tag.output});
      }
    }
    for (int target = 0; target < std::ssize(edges_); ++target) {
      const std::vector<float>& edges = edges_[target];
      const auto bin =
          std::ranges::lower_bound(edges, value_of(sample.label, target)) - edges.begin();
      members.push_back({sample.group, 1 + target * kQuantiles + static_cast<int>(bin)});
    }
  }

 private:
  float value_of(std::int32_t label, std::size_t target) const {
    const TargetRow row = table_.targets[label];
    const auto found = std::ranges::find(row, target, &TargetEntry::output);
    return found == row.end() ? 0 : found->value;
  }

  const ClassTable& table_;
  Task task_;
  std::vector<std::vector<float>> edges_;
};

// Of classes or tags that some of the `parts` lack.
void tell_of_gaps(std::span<const Membership> members, std::span<const int> dealt,
                  std::size_t parts, const ClassTable& table, const char* where,
                  const PackListener& listener) {
  std::vector<std::set<int>> homes(table.names.size() + 1);
  for (const auto& [group, stratum] : members) {
    homes[stratum].insert(dealt[group]);
  }
  const auto has_gap = [&](const std::set<int>& own) { return !own.empty() && own.size() < parts; };
  if (const auto first = std::ranges::find_if(homes, has_gap); first != homes.end()) {
    listener.note(fmt::format("{} class(es), such as '{}', have too few images or groups to be {}",
                              std::ranges::count_if(homes, has_gap),
                              printable(table.names[first - homes.begin() - 1]), where));
  }
}

}  // namespace

std::vector<std::int8_t> split_by_strata(std::span<const GroupedSample> samples,
                                         const ClassTable& table, const PackOptions& options,
                                         const PackListener& listener) {
  const Strata strata(samples, table, options.task);
  std::vector<std::int8_t> places(samples.size());
  // Deals out what has not been carved. The first part's number is `first`.
  const auto deal = [&](const std::vector<double>& shares, int first) {
    const bool carves = first == kCarved;
    std::vector<Membership> members;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (places[i] != kCarved) {
        strata.add(samples[i], members);
      }
    }
    const std::vector<int> dealt = deal_out(members, samples.size(), shares, options.split_seed);
    if (const auto groups = std::ssize(dealt) - std::ranges::count(dealt, -1);
        groups < std::ssize(shares)) {
      throw InputError("train has {} {}, too few for {}{}", groups,
                       options.by_groups ? "group(s)" : "different image(s)",
                       carves ? "--val-fraction; leave it out"
                              : fmt::format("{} folds; lower --folds", shares.size()),
                       options.by_groups ? ", or check --group-key" : "");
    }
    for (std::size_t i = 0; i < samples.size(); ++i) {
      places[i] = places[i] == kCarved ? kCarved
                                       : static_cast<std::int8_t>(first + dealt[samples[i].group]);
    }
    if (options.task != Task::regression) {
      tell_of_gaps(members, dealt, shares.size(), table,
                   carves ? "in both train and val" : "in every fold", listener);
    }
  };
  if (options.val_fraction > 0) {
    deal({options.val_fraction, 1 - options.val_fraction}, kCarved);
  }
  if (options.folds > 0) {
    deal(std::vector<double>(options.folds, 1), 0);
  }
  return places;
}

}  // namespace convoy
