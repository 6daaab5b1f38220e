#include "run/setup/build_info.h"

#include "commit.h"

namespace convoy {

BuildInfo build_info() {
  return {CONVOY_VERSION, CONVOY_COMMIT, CONVOY_BACKENDS, CONVOY_TRANSPORTS};
}

}  // namespace convoy
