// TensorBoard's event files: TFRecords of protocol buffers, of which we need only a few fields.
#pragma once

#include "report/log_file.h"
#include "report/records.h"

namespace convoy {

class EventFile {
 public:
  // Starts a new file in the folder, and cuts the earlier ones back to that point.
  EventFile(const Path& folder, const Resumption& from);

  // Tags that start with this belong to an evaluation.
  static constexpr std::string_view kEvaluation = "val";

  // Allocates nothing.
  void write_scalar(std::int64_t step, std::string_view tag, double value);
  void write_image(std::int64_t step, std::string_view tag, std::string_view png);
  void flush() { file_.flush(); }

 private:
  void write_event(std::int64_t step, int field, std::string_view message);

  BufferedFile file_;
};

}  // namespace convoy
