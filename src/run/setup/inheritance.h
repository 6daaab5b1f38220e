// The options that a run takes from a checkpoint or from weights, where the user has left them out.
#pragma once

#include "run/spec/train_spec.h"
#include "run/train/resume_point.h"

namespace convoy {

// A fork that names no model takes all that shapes its parent, and its data. A run that goes on
// takes what it once took from --init, whose file is needed no more, and the options that are
// remembered.
void inherit_from_checkpoint(TrainSpec& spec, const ResumePoint& point);

// The preprocessing that the weights were trained with. `stored` is the data's image.
void inherit_from_weights(TrainSpec& spec, const WeightsFile& weights, const Shape& stored);

}  // namespace convoy
