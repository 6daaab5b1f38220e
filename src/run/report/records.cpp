#include "run/report/records.h"

#include <fmt/format.h>

namespace convoy {

std::string describe(const EvalRecord& record) {
  return fmt::format("top-1 {:.2f}% ({:.0f} of {:.0f}), top-5 {:.2f}%, loss {:.4f}", record.top1(),
                     record.totals.top1, record.totals.samples, record.top5(), record.loss());
}

}  // namespace convoy
