#include "run/hub/client.h"

namespace convoy {

HubAnswer ask_hub(const HubSettings& /*settings*/, const std::string& /*path*/,
                  const OnBytes& /*on_bytes*/) {
  throw InputError(
      "this Convoy was built without libcurl, and so cannot fetch from the hub; install it and "
      "build again, or fetch the model with `hf download`");
}

HubAnswer download_from_hub(const HubSettings& settings, const std::string& path,
                            std::size_t /*most_bytes*/, const OnBytes& on_bytes) {
  return ask_hub(settings, path, on_bytes);
}

bool matches_etag(std::string_view /*contents*/, const std::string& /*etag*/) { return false; }

}  // namespace convoy
