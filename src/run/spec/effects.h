// Refuses the options that cannot act as the user meant.
#pragma once

#include "run/spec/option.h"

namespace convoy {

// Whether the user can have meant `option` to act together with `other`. That is not so for what a
// run recorded, nor for a recipe's setting where a stronger source has changed the other.
bool is_meant_with(const OptionBase& option, const OptionBase& other);

// Throws an InputError unless each option's `needs` is met. A run that goes on keeps its `earlier`
// settings, whatever they do.
void require_effects(const OptionGroup& spec, const std::map<std::string, std::string>& earlier);

}  // namespace convoy
