// The one table of cases by which every back end is checked against the reference.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/backend/reference/case_builder.h"
#include "compiler/runtime/backend.h"

namespace convoy {

struct Case {
  std::string name;
  std::function<Op(CaseBuilder&)> build;
  // Whether infinities or NaN go in on purpose. They must then come out as from the reference;
  // otherwise any that come out are a failure.
  bool non_finite = false;
};
using Cases = std::vector<Case>;

// Sizes are odd wherever the layout allows, and some exceed what one block of threads covers. It
// has only the operations that a back end with these traits is given.
Cases all_cases(const Traits& traits);

// The table's parts, by kind of operation.
void add_convolution_cases(Cases& cases, bool wide_wgrad);
void add_prologue_cases(Cases& cases);
void add_norm_cases(Cases& cases);
void add_spatial_cases(Cases& cases);
void add_loss_cases(Cases& cases);
void add_update_cases(Cases& cases);

}  // namespace convoy
