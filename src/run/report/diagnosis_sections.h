// The report's sections on what an evaluation got wrong.
#pragma once

#include "run/report/records.h"

namespace convoy {

// A confusion matrix, or the most confused pairs of many classes, and then the misclassified
// images.
std::string diagnosis_sections(const Diagnosis& diagnosis);

}  // namespace convoy
