#include "run/spec/pace_syntax.h"

#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "run/spec/shared_options.h"

namespace convoy::syntax {
namespace {

constexpr const char* kNone = "none";
// Each has a program, and on a GPU its own trials and graph.
constexpr std::size_t kMostSizes = 32;

// Of entries such as `example`, which have two parts around the `sign`.
std::vector<std::pair<std::string, std::string>> pairs_in(const std::string& list,
                                                          const std::string& where, char sign,
                                                          const char* example) {
  if (lower_case(list) == kNone) {
    return {};
  }
  const std::vector<std::string> parts = split(list, std::string(kListSeparators) + sign);
  if (parts.empty() || std::ssize(parts) != 2 * std::ranges::count(list, sign)) {
    throw InputError("{} is '{}'; give {}", where, printable(list), example);
  }
  std::vector<std::pair<std::string, std::string>> pairs;
  for (std::size_t i = 0; i < parts.size(); i += 2) {
    pairs.emplace_back(parts[i], parts[i + 1]);
  }
  return pairs;
}

template <class T>
auto as_list(std::string (*print)(const T&)) {
  return [print](const std::vector<T>& all) {
    std::vector<std::string> entries(all.size());
    std::ranges::transform(all, entries.begin(), print);
    return all.empty() ? kNone : join(entries, ",");
  };
}

std::vector<SizeChange> parse_size_changes(const std::string& list, const std::string& where) {
  std::vector<SizeChange> changes;
  std::set<std::pair<int, int>> sizes;
  for (const auto& [fraction, size] :
       pairs_in(list, where, ':',
                "fractions of the run with the size from each on, such as 0:128,0.4:160,0.8:224, "
                "or 0:64x128 for a height and a width")) {
    const SizeChange change{number(kBelowOne).parse(fraction, "a fraction of the run in " + where),
                            image_size().parse(size, "a size in " + where)};
    if (changes.empty() ? change.fraction != 0 : change.fraction <= changes.back().fraction) {
      throw InputError("{} is '{}'; start its fractions at 0, and let them rise", where, list);
    }
    changes.push_back(change);
    sizes.emplace(change.size.height, change.size.width);
  }
  if (sizes.size() > kMostSizes) {
    throw InputError("{} has {} sizes, each of which needs a program; give at most {}", where,
                     sizes.size(), kMostSizes);
  }
  return changes;
}

std::string print_size_change(const SizeChange& change) {
  const auto [height, width] = change.size;
  return fmt::format("{}:{}{}", change.fraction, height,
                     height == width ? "" : fmt::format("x{}", width));
}

// An R squared may be negative.
Bounds bounds_of(const Metric& metric) {
  return metric.unit == Metric::Unit::error     ? kNotNegative
         : metric.unit == Metric::Unit::percent ? Bounds{.highest = 100}
                                                : Bounds{-1, 1};
}

Goals parse_goals(const std::string& list, const std::string& where) {
  Goals all;
  for (auto [key, value] : pairs_in(list, where, '=', "a metric and a value, such as top1=75.9")) {
    const Metric& metric =
        *find_metric(one_word_of(metric_keys()).parse(key, "the metric of " + where));
    if (metric.unit == Metric::Unit::percent && value.ends_with('%')) {
      value.pop_back();
    }
    all.push_back(
        {metric, number(bounds_of(metric)).parse(value, fmt::format("{} of {}", key, where))});
  }
  return all;
}

std::string print_goal(const Goal& goal) {
  return fmt::format("{}={}", goal.metric.key, goal.value);
}

}  // namespace

Syntax<std::vector<SizeChange>> size_changes() {
  return {ValueKind::text, parse_size_changes, as_list(print_size_change)};
}

Syntax<Goals> goals() { return {ValueKind::text, parse_goals, as_list(print_goal)}; }

}  // namespace convoy::syntax
