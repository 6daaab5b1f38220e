#include "compiler/runtime/rewrite_proof.h"

#include <fmt/format.h>

#include "compiler/lower/programs.h"
#include "compiler/lower/rewrites.h"
#include "compiler/runtime/twins.h"

namespace convoy {
namespace {

constexpr int kFewestRows = 64;  // of the data, for steady statistics

// For the block by itself on one rank, where nothing keeps the site's rewrite from applying.
StepConfig config_for(const RewriteSite& site, const StepConfig& config) {
  const bool folds = site.rewrite == kFoldRewrite;
  const Shape& normalised = folds ? site.block.nodes().back().shape : site.block.image();
  const int batch =
      std::max(MicroBatch::of(config, 0).count,
               static_cast<int>(ceil_div<std::int64_t>(kFewestRows, normalised.rows())));
  return {.batch = batch,
          .global_batch = batch,
          .precision = config.precision,
          .image_channel_multiple = kChannelGroup,
          .fuse_statistics = config.fuse_statistics,
          .folding = folds ? Folding::all : Folding::none,
          .mask_multiple = config.mask_multiple,
          .packs_stem = config.packs_stem,
          .barred_rewrites = config.barred_rewrites,
          .trains = config.trains};
}

// With a smaller batch if the two twins do not fit.
StepConfig fitted(Backend& backend, const Graph& block, StepConfig config) {
  for (;; config.global_batch = config.batch /= 2) {
    const Twins twins(block, config, false);
    const Executor executor(backend, twins.program());
    if (config.batch < 4 ||
        twins.state_bytes() + executor.program().arena_bytes <= backend.free_bytes()) {
      return config;
    }
  }
}

std::optional<std::string> run_block(Backend& backend, const Graph& block, const StepConfig& config,
                                     const Twins::Timer& use = {}) {
  Twins twins(block, config, static_cast<bool>(use));
  Executor executor(backend, twins.program());
  return twins.find_fault(backend, executor, use);
}

}  // namespace

std::vector<RewriteProof> rewrite_proofs(Backend& backend, const Graph& network,
                                         const StepConfig& config) {
  std::map<std::string, RewriteProof> by_block;
  std::vector<RewriteSite> sites;
  for (const Graph& sized : at_each_size(network, config)) {
    std::ranges::move(rewrite_sites(sized, config), std::back_inserter(sites));
  }
  for (const RewriteSite& site : sites) {
    const Graph& block = site.block;
    const StepConfig alone = config_for(site, config);
    std::string key = fmt::format("{} of {} {}", config.trains ? "training" : "evaluation",
                                  alone.batch, name_of(config.precision));
    for (const Node& node : block.nodes()) {
      key += fmt::format(", {}{}", node.settings, describe_map(node.shape));
    }
    RewriteProof proof{site.rewrite, block.nodes().back().label, key, [&backend, block, alone] {
                         return run_block(backend, block, fitted(backend, block, alone));
                       }};
    const auto weight = [&](const RewriteSite& other) {
      return other.rewrite == site.rewrite ? other.block.image().elements() : 0;
    };
    // Where a loss bars the whole rewrite, the largest block decides: it takes most of the time.
    if (site.race != Race::none &&
        (site.bar != site.rewrite || &site == &*std::ranges::max_element(sites, {}, weight))) {
      proof.bar = site.race == Race::each_shape ? site.bar : "";
      proof.with_block = [&backend, site, alone](bool rewritten, const Twins::Timer& use) {
        StepConfig own = fitted(backend, site.block, alone);
        if (!rewritten) {
          own.barred_rewrites.insert(site.rewrite);
        }
        run_block(backend, site.timed, own, use);
      };
    }
    by_block.try_emplace(key, std::move(proof));
  }
  std::vector<RewriteProof> proofs;
  proofs.reserve(by_block.size());
  for (auto& [key, proof] : by_block) {
    proofs.push_back(std::move(proof));
  }
  return proofs;
}

}  // namespace convoy
