// Models on the Hugging Face hub: telling their names from paths, and fetching them.
#pragma once

#include <functional>
#include <optional>

#include "base/environment.h"
#include "base/logger.h"
#include "base/storage.h"

namespace convoy {

struct HubName {
  std::string owner;
  std::string model;
  std::string typed;

  // Nothing if the text is a path here or in the folder `beside`, or is plainly meant as one.
  static std::optional<HubName> parse(const std::string& text, const Path& beside = {});
  std::string id() const { return owner + "/" + model; }
};

// Returns the weights file in the hub's cache, beside which lie the files that describe it. It
// fetches what the cache lacks, and makes do with the cache if the hub cannot be asked. `tick` is
// called several times a second, and may throw.
Path fetch_model(
    const HubName& name, const Environment& environment, Logger& logger,
    const std::function<void()>& tick = [] {});

}  // namespace convoy
