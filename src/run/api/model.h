// The built-in models: their names, or one of them as a model file.
#pragma once

#include "run/spec/option.h"

namespace convoy {

struct BuiltInModelSpec final : OptionGroup {
  explicit BuiltInModelSpec(OptionGroup* parent = nullptr) : OptionGroup(parent) {}
  std::string name;  // empty for all
};

// A name a line, or the file's text.
std::string model(const BuiltInModelSpec& spec);

}  // namespace convoy
