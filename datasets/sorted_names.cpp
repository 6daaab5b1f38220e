#include "datasets/sorted_names.h"

#include <algorithm>
#include <map>
#include <utility>

namespace convoy {

void SortedNames::add(std::string name) {
  constexpr std::size_t kLongestRun = 1 << 14;
  run_.push_back(std::move(name));
  if (run_.size() == kLongestRun) {
    end_run();
  }
}

void SortedNames::end_run() {
  std::ranges::sort(run_);
  for (const std::string& name : run_) {
    runs_.append_text(name);
  }
  run_.clear();
  ends_.push_back(runs_.size());
}

void SortedNames::for_each(const std::function<void(const std::string&)>& use) {
  end_run();
  // Each run's next name, with where the rest of that run starts and ends.
  std::multimap<std::string, std::pair<std::uint64_t, std::uint64_t>> heads;
  const auto advance = [&](std::uint64_t offset, std::uint64_t end) {
    if (offset < end) {
      std::string name = runs_.read_text(offset);
      heads.emplace(std::move(name), std::pair(offset, end));
    }
  };
  for (std::uint64_t start = 0; const std::uint64_t end : ends_) {
    advance(std::exchange(start, end), end);
  }
  while (!heads.empty()) {
    const auto least = heads.extract(heads.begin());
    use(least.key());
    advance(least.mapped().first, least.mapped().second);
  }
}

}  // namespace convoy
