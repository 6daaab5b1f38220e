// The names within one block of a model file, and the values that they stand for.
#pragma once

#include <map>
#include <set>
#include <string>

#include "compiler/graph/entry.h"

namespace convoy {

// Whether checkpoints have other tensors under names that start so.
bool is_reserved(const std::string& name);

class Scope {
 public:
  // The whole model's, whose input is the image.
  Scope() = default;
  // A block's. One without a name adds nothing to its layers' names.
  Scope(Scope& outer, const std::string& name, int input);

  // The full name of the entry's layer, which is then taken. It is empty if the entry gives none
  // and there is no `stem` to make one from. `copy` counts a repeated entry's copies.
  std::string name_for(const Entry& entry, const char* stem, std::optional<int> copy);
  // Takes a name that the entry implies.
  std::string claim(const Entry& entry, const std::string& own);
  void define(const std::string& name, int value) { top().values_[name] = value; }

  // The values that the entry takes: those of its `from`, or else the previous one.
  std::vector<int> inputs_of(const Entry& entry) const;

  int input = 0;
  int previous = 0;

 private:
  Scope& top() { return outer_ == nullptr ? *this : outer_->top(); }
  const Scope& top() const { return outer_ == nullptr ? *this : outer_->top(); }
  int find(const Entry& entry, const std::string& name) const;

  Scope* outer_ = nullptr;
  std::string prefix_;
  // Only the top scope has these. All go by full names.
  std::set<std::string> taken_;
  std::map<std::string, int> counts_;  // of each stem
  std::map<std::string, int> values_;
};

}  // namespace convoy
