#include "train/run_folder.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "train/divergence.h"

namespace convoy {
namespace {

constexpr const char* kLastWeights = "model.safetensors";
constexpr const char* kBestWeights = "best.safetensors";

std::string as_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

void RunFolder::claim(const Path& folder) {
  make_writable_folder(folder, "choose another --out");
  for (const char* name : {kLastWeights, kBestWeights}) {
    if (std::filesystem::exists(folder / name)) {
      throw InputError("{} holds an earlier run's {}; choose another --out, or remove the folder",
                       folder.string(), name);
    }
  }
}

RunFolder::RunFolder(const Path& folder, const std::string& config, const Network& network,
                     const std::vector<std::string>& classes, const Normalisation& normalisation)
    : folder_(folder),
      metadata_{{"format", "pt"},
                {"convoy_format", "1"},
                {"model", network.name()},
                {"classes", as_json(classes)},
                {"image_shape", as_json({network.image().c, network.image().h, network.image().w})},
                {"mean", as_json(normalisation.mean)},
                {"std", as_json(normalisation.std)}},
      metrics_(folder / "metrics.jsonl") {
  write_file(folder / "config.toml", config);
}

Path RunFolder::last_weights() const { return folder_ / kLastWeights; }

void RunFolder::save_last(const NamedTensors& weights, std::int64_t step) const {
  save(last_weights(), weights, step);
}

void RunFolder::save_best(const NamedTensors& weights, std::int64_t step) const {
  save(folder_ / kBestWeights, weights, step);
}

void RunFolder::save(const Path& path, const NamedTensors& weights, std::int64_t step) const {
  require_finite(weights);
  Metadata metadata = metadata_;
  metadata["step"] = std::to_string(step);
  write_safetensors(path, weights, metadata);
}

}  // namespace convoy
