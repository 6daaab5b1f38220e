#include "run/report/metrics_csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace convoy {
namespace {

constexpr int kTimeColumn = 5;
constexpr int kAccuracyColumn = 7;

std::optional<double> cell(std::string_view row, int column) {
  for (; column > 0; --column) {
    row.remove_prefix(std::min(row.find(','), row.size() - 1) + 1);
  }
  return parse_number<double>(row.substr(0, row.find(',')));
}

}  // namespace

MetricsCsv::MetricsCsv(const Path& path, const Resumption& from)
    : file_(File::append(path)), from_(from) {
  const std::string last = cut_back(file_.file(), [&](std::string_view row) {
    if (std::ranges::count(row, ',') != std::ranges::count(kCsvHeader, ',')) {
      return false;
    }
    const auto step =
        std::llround((cell(row, 0).value_or(0) - 1) * static_cast<double>(from.steps_per_epoch) +
                     cell(row, 1).value_or(0) + 1);
    return step < from.step ||
           (step == from.step && (from.evaluated || !cell(row, kAccuracyColumn)));
  });
  file_.write(last.empty() ? kCsvHeader : "");
  elapsed_ = last.empty() ? 0 : cell(last, kTimeColumn).value_or(0);
}

void MetricsCsv::write(const StepRecord& record, const RankMetrics& mean) {
  elapsed_ += record.seconds;
  write_row(record.step, {record.loss, elapsed_, record.lr, kUnmeasured, mean.gpu_utilization,
                          mean.gpu_memory_usage, mean.cpu_usage, mean.mem_usage});
}

void MetricsCsv::write(const EvalRecord& record) {
  if (const std::optional<std::int64_t> correct = record.scores.correct) {
    const double accuracy =
        100 * static_cast<double>(*correct) / static_cast<double>(record.scores.samples);
    write_row(record.step, {kUnmeasured, elapsed_, kUnmeasured, accuracy, kUnmeasured, kUnmeasured,
                            kUnmeasured, kUnmeasured});
  }
}

void MetricsCsv::write_row(std::int64_t step, std::initializer_list<double> rest) {
  const std::int64_t batch = (step - 1) % from_.steps_per_epoch;
  fmt::memory_buffer row;
  const auto out = fmt::appender(row);
  fmt::format_to(
      out, "{},{},{},{:.6g}", (step - 1) / from_.steps_per_epoch + 1, batch,
      (batch + 1) * from_.global_batch,
      100.0 * static_cast<double>(batch + 1) / static_cast<double>(from_.steps_per_epoch));
  for (const double value : rest) {
    std::isfinite(value) ? fmt::format_to(out, ",{:.9g}", value) : fmt::format_to(out, ",");
  }
  row.push_back('\n');
  file_.write({row.data(), row.size()});
}

}  // namespace convoy
