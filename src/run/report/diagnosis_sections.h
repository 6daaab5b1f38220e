// The report's sections on what an evaluation got right and wrong.
#pragma once

#include "run/metrics/diagnosis.h"

namespace convoy {

// `when` is a sentence on which weights and samples it is of.
std::string outputs_section(const Diagnosis& diagnosis, const std::string& when);
// ROC and precision-recall curves, or predicted against true.
std::string trace_charts(const Diagnosis& diagnosis);
// A matrix, or the most confused pairs of many classes. Nothing for other tasks.
std::string confusion_section(const Diagnosis& diagnosis, const std::string& when);
std::string gallery_section(const Diagnosis& diagnosis);

}  // namespace convoy
