// Standard output. A result that cannot be written is a failure.
#pragma once

#include <fmt/format.h>

namespace convoy {

void write_result(std::string_view text);

template <class... Args>
void print_result(fmt::format_string<Args...> format, Args&&... args) {
  write_result(fmt::format(format, std::forward<Args>(args)...));
}

void flush_results();

// For a job, which must not hang on a reader that has stalled.
void print_summary(std::string_view line);

}  // namespace convoy
