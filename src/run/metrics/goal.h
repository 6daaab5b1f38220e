// The value of a metric at which a run is done.
#pragma once

#include <vector>

#include "run/metrics/metric.h"

namespace convoy {

struct Goal {
  Metric metric;
  double value = 0;

  bool is_met_by(double score) const {
    return metric.higher_is_better() ? score >= value : score <= value;
  }
};

// Any one of them is enough.
using Goals = std::vector<Goal>;

}  // namespace convoy
