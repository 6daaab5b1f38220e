// A run's folder, and the files in it. Only rank 0 has one.
#pragma once

#include "base/batch.h"
#include "base/safetensors.h"
#include "model/network.h"
#include "report/metrics_log.h"

namespace convoy {

class RunFolder {
 public:
  // Throws unless the folder can be written without losing an earlier run's weights.
  static void claim(const Path& folder);

  // `config` is the text of config.toml.
  RunFolder(const Path& folder, const std::string& config, const Network& network,
            const std::vector<std::string>& classes, const Normalisation& normalisation);

  MetricsLog& metrics() { return metrics_; }
  Path last_weights() const;
  void save_last(const NamedTensors& weights, std::int64_t step) const;
  void save_best(const NamedTensors& weights, std::int64_t step) const;

 private:
  void save(const Path& path, const NamedTensors& weights, std::int64_t step) const;

  Path folder_;
  Metadata metadata_;
  MetricsLog metrics_;
};

}  // namespace convoy
