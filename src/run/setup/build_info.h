// Which Convoy this is.
#pragma once

namespace convoy {

struct BuildInfo {
  const char* version;
  const char* commit;
  const char* backends;
  const char* transports;  // by which ranks meet
};

BuildInfo build_info();

}  // namespace convoy
