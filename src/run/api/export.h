// Weights of any origin, in one file that also spells out their network.
#pragma once

#include "run/setup/session.h"
#include "run/spec/inference_specs.h"

namespace convoy {

// For a job of one rank.
void export_weights(const Session& session, const ExportSpec& spec);

}  // namespace convoy
