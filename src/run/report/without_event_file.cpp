// Stands for the event file in a build that lacks protobuf.
#include "run/report/event_file.h"

namespace convoy {

EventFile::EventFile(const Path& /*folder*/, const Resumption& /*from*/, Logger& logger) {
  logger.warning(
      "this Convoy was built without protobuf, and so writes nothing for TensorBoard; install it "
      "and build again");
}

void EventFile::write_scalar(std::int64_t /*step*/, std::string_view /*tag*/, double /*value*/) {}
void EventFile::write_image(std::int64_t /*step*/, std::string_view /*tag*/,
                            std::string_view /*png*/) {}
void EventFile::flush() {}

}  // namespace convoy
