#include "cli/output.h"

#include <unistd.h>

#include "base/async_writer.h"
#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

void require_written(int code) {
  if (code != 0) {
    throw Error("cannot write the result to standard output: {}; send it elsewhere",
                std::generic_category().message(code));
  }
}

}  // namespace

void write_result(std::string_view text) {
  require_written(std::fwrite(text.data(), 1, text.size(), stdout) < text.size() ? errno : 0);
}

void flush_results() { require_written(std::fflush(stdout) != 0 ? errno : 0); }

void print_summary(std::string_view line) {
  AsyncWriter writer(STDOUT_FILENO);
  writer.post(printable(line) + "\n");
  require_written(writer.drain(5));
}

}  // namespace convoy
