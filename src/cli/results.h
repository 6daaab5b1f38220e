// The commands' results on standard output, for people.
#pragma once

#include "run/api/api.h"

namespace convoy {

void print_text(const ShardsInfo& info);
void print_text(const WeightsInfo& info);
void print_text(const RunInfo& info);
void print_text(const EvalResult& result);
void print_text(const ImagePrediction& prediction);
void print_text(const PlanResult& result);
void print_text(const CheckResult& check);
void print_text(const StepBenchResult& result);
void print_text(const LoaderBenchResult& result);
// Its measurements have been printed one by one, by print_latest().
void print_text(const AllReduceBenchResult& result);
void print_latest(const AllReduceBenchResult& so_far);

}  // namespace convoy
