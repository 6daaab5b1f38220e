// The page that shows a run, or compares several.
#pragma once

#include "run/spec/data_specs.h"

namespace convoy {

struct ReportResult {
  Path page;
  std::string csv;      // a row a run, with the settings that differ, or with its scaling
  std::string summary;  // lines on cross-validation, for people
};

ReportResult report(const ReportSpec& spec);

}  // namespace convoy
