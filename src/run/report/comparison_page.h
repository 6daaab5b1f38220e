// The page of several runs side by side.
#pragma once

#include "run/report/history.h"

namespace convoy {

std::string comparison_of(const std::vector<History>& runs);

}  // namespace convoy
