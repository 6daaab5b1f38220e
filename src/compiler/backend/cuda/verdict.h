// The cached outcome of a trial, and when it may be reused.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace convoy::cuda {

// What a trial must do without: engines by name, and these two.
using Bars = std::set<std::string>;
inline constexpr const char* kCompiledEngines = "compiled engines";
inline constexpr const char* kGraphs = "CUDA graphs";

struct Verdict {
  std::string choice;                // empty if nothing was both right and worth it
  int plans = 0;                     // how many the trial was allowed to time
  Bars without;                      // what might have changed the choice
  std::vector<std::string> dropped;  // each with its reason
  bool lasting = true;               // false after a failure that may pass

  // Whether a trial on these terms could not do better.
  bool holds(int plans_now, const Bars& bars) const {
    return plans >= plans_now && std::ranges::includes(bars, without);
  }
};

using Verdicts = std::map<std::string, Verdict>;

std::string print_verdicts(const Verdicts& verdicts);
// Empty if the text is damaged.
Verdicts parse_verdicts(const std::string& text);

}  // namespace convoy::cuda
