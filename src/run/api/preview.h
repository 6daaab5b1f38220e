// A sheet of augmented samples, to look at.
#pragma once

#include "run/spec/data_specs.h"

namespace convoy {

void preview(const PreviewSpec& spec);

}  // namespace convoy
