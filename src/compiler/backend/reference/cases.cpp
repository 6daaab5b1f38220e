#include "compiler/backend/reference/cases.h"

#include "compiler/backend/reference/reference_ops.h"

namespace convoy {

Cases all_cases(const Traits& traits) {
  Cases cases;
  add_convolution_cases(cases, traits.has_wide_wgrad);
  if (traits.has_prologues) {
    add_prologue_cases(cases);
  }
  add_norm_cases(cases);
  add_spatial_cases(cases);
  add_loss_cases(cases);
  add_update_cases(cases);
  reference::add_rearranging_cases(cases);
  reference::add_regrouping_cases(cases);
  reference::add_standardizing_cases(cases);
  reference::add_matmul_cases(cases);
  reference::add_fold_cases(cases);
  reference::add_activation_cases(cases);
  reference::add_layer_norm_cases(cases);
#define CONVOY_ADD(Kind) reference::add_cases(cases, Kind());
  CONVOY_DRIVEN_OPS(CONVOY_ADD)
#undef CONVOY_ADD
  return cases;
}

}  // namespace convoy
