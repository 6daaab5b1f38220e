// The options that set a run's pace and its end: --size-schedule and --stop-at.
#pragma once

#include "run/metrics/goal.h"
#include "run/spec/syntax.h"
#include "run/train/schedule.h"

namespace convoy::syntax {

// Each takes "none" for an empty list.
Syntax<std::vector<SizeChange>> size_changes();  // 0:128,0.5:96x192
Syntax<Goals> goals();                           // top1=75.9,loss=0.5

}  // namespace convoy::syntax
