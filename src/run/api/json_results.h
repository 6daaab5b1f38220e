// The commands' results as JSON. Users' scripts read these keys, so none may be renamed.
#pragma once

#include "run/api/bench.h"
#include "run/api/evaluate.h"
#include "run/api/inspect.h"
#include "run/api/plan.h"
#include "run/api/predict.h"

namespace convoy {

std::string json_of(const ShardsInfo& info);
std::string json_of(const WeightsInfo& info);
std::string json_of(const RunInfo& info);
std::string json_of(const EvalResult& result);
std::string json_of(const ImagePrediction& prediction);
std::string json_of(const PlanResult& result);
std::string json_of(const StepBenchResult& result);
std::string json_of(const LoaderBenchResult& result);
std::string json_of(const AllReduceBenchResult& result);

}  // namespace convoy
