// Charts as SVG.
#pragma once

#include "run/report/history.h"

namespace convoy::html {

struct Curve {
  std::string label;  // curves that share one have one key
  Series series;
  std::size_t colour = 0;
  bool dashed = false;
};

struct Chart {
  enum class Scale : std::uint8_t {
    from_zero,
    error,        // from zero, and what has blown up runs off the top
    score,        // what lies below -1 runs off the bottom
    logarithmic,  // without zeros
    unit,         // a square from 0 to 1
    equal         // a square of dots, with one scale both ways
  };

  std::string title;
  std::vector<Curve> curves;
  Scale scale = Scale::from_zero;
  std::optional<double> mark;  // an epoch
  std::string across = "epochs";
  std::string up;
  bool has_diagonal = false;
  bool first_is_usual = false;  // for Scale::error, instead of most curves
};

// Nothing if no curve has a point.
std::string draw(const Chart& chart);

Chart::Scale scale_for(const Metric& metric);

}  // namespace convoy::html
