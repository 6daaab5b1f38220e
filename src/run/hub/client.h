// Requests to the hub over HTTP. The token goes to the endpoint's scheme, host and port alone.
#pragma once

#include <functional>
#include <map>

#include "run/hub/settings.h"

namespace convoy {

// No whole answer came. The message is the reason alone.
class NoAnswer : public Error {
 public:
  using Error::Error;
};

struct HubAnswer {
  int status = 0;
  std::map<std::string, std::string> headers;  // by their names in lower case
  std::string body;

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

// Hears several times a second how many bytes have come, and may throw.
using OnBytes = std::function<void(std::size_t)>;

// `path` follows the endpoint. This one follows redirects only as far as the answer that describes
// the file, since the store to which that one points knows neither its commit nor its hash.
HubAnswer ask_hub(const HubSettings& settings, const std::string& path, const OnBytes& on_bytes);
HubAnswer download_from_hub(const HubSettings& settings, const std::string& path,
                            std::size_t most_bytes, const OnBytes& on_bytes);

// The hub's ETag is a large file's SHA-256, and a small one's hash in Git. A mirror's own kind of
// ETag says nothing, and matches anything.
bool matches_etag(std::string_view contents, const std::string& etag);

}  // namespace convoy
