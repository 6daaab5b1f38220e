// What the variables of huggingface_hub say: where the hub and its cache are, and who is asking.
#pragma once

#include "base/environment.h"
#include "base/storage.h"

namespace convoy {

struct HubSettings {
  std::string endpoint;  // without a last slash
  Path cache;
  std::string token;  // empty if there is none; it must never be part of a message
  bool offline = false;
  int answer_seconds = 0;  // how long the hub may take to answer
  int stall_seconds = 0;   // how long a download may stand still
  Path certificates;       // a file of authorities; empty for libcurl's own
  Path certificate_folder;

  static HubSettings from(const Environment& environment);
};

}  // namespace convoy
