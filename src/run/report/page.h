// report.html, of one run or of several side by side.
#pragma once

#include "run/report/history.h"

namespace convoy {

inline constexpr const char* kPageFile = "report.html";

std::string render_page(const std::vector<History>& runs);
// Whether the file is one that was rendered so.
bool is_page(const Path& path);

}  // namespace convoy
