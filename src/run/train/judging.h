// What an evaluation means for a run: its best weights, its patience and its goals.
#pragma once

#include "run/checkpoint/checkpoint.h"
#include "run/metrics/goal.h"
#include "run/report/records.h"

namespace convoy {

// Also tells the record whether it is the best.
void judge(EvalRecord& result, const Metric& best_by, Progress& progress);
// Returns the first goal that it meets, or null.
const Goal* judge_goals(const EvalRecord& result, const Goals& goals, Progress& progress);

}  // namespace convoy
