#include "compiler/check/cases.h"

namespace convoy {

Cases all_cases() {
  Cases cases;
  add_convolution_cases(cases);
  add_norm_cases(cases);
  add_spatial_cases(cases);
  add_loss_cases(cases);
  add_update_cases(cases);
  return cases;
}

}  // namespace convoy
