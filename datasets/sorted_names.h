// Sorts more names than should be in memory at once.
#pragma once

#include <functional>

#include "base/spill.h"

namespace convoy {

class SortedNames {
 public:
  void add(std::string name);
  void for_each(const std::function<void(const std::string&)>& use);

 private:
  void end_run();

  std::vector<std::string> run_;
  Spill runs_;  // each sorted
  std::vector<std::uint64_t> ends_;
};

}  // namespace convoy
