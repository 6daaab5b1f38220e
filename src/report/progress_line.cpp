#include "report/progress_line.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace convoy {
namespace {

int terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void draw_bar(std::string_view text, std::int64_t done, std::int64_t total) {
  // A line that wraps could not be redrawn.
  const int columns = terminal_columns() - 1;
  const int width = std::min(columns - static_cast<int>(text.size()) - 3, 40);
  if (width >= 5 && total > 0) {
    const std::int64_t full = width * std::min(done, total) / total;
    fmt::print(stderr, "\r[{:#<{}}{:.<{}}] {}\033[K", "", full, "", width - full, text);
  } else {
    fmt::print(stderr, "\r{}\033[K", text.substr(0, columns));
  }
}

void erase_line() { std::fputs("\r\033[K", stderr); }

void ProgressLine::show(const char* phase, std::int64_t done, std::int64_t total) {
  if (terminal_ ? drawn_ && since_shown_.seconds() < 0.1 : since_shown_.seconds() < 15) {
    return;
  }
  since_shown_.lap();
  const std::string text = fmt::format("{} {}{}", phase, done > 0 ? with_commas(done) : "",
                                       total > 0 ? " of " + with_commas(total) : "");
  terminal_ ? draw_bar(text, done, total) : fmt::print(stderr, "{}\n", text);
  drawn_ = terminal_;
}

void ProgressLine::erase() {
  if (std::exchange(drawn_, false)) {
    erase_line();
  }
}

}  // namespace convoy
