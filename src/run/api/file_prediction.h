// Runs image files through the models, on all ranks, in memory that does not grow with their
// number.
#pragma once

#include "run/api/inference.h"

namespace convoy {

// A folder stands for the images in and below it.
void predict_files(const Session& session, const PredictSpec& spec,
                   std::span<const std::string> places, Inference& inference,
                   const Inference::UseRows& use);

}  // namespace convoy
