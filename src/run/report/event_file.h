// TensorBoard's event files: TFRecords of protocol buffers.
#pragma once

#include <memory>

#include "base/file.h"
#include "base/logger.h"
#include "run/report/records.h"

namespace convoy {

class EventFile {
 public:
  // Starts a new file in the folder, and cuts the earlier ones back to that point.
  EventFile(const Path& folder, const Resumption& from, Logger& logger);

  // Tags that start with this belong to an evaluation.
  static constexpr std::string_view kEvaluation = "val";

  // Allocates nothing, once it has seen its longest tag.
  void write_scalar(std::int64_t step, std::string_view tag, double value);
  void write_image(std::int64_t step, std::string_view tag, std::string_view png);
  void flush();

 private:
  class Writer;

  std::shared_ptr<Writer> writer_;
};

}  // namespace convoy
