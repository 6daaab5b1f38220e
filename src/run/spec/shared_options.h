// The groups of options that several commands have.
//
// Each option gives its usage, its default, its type and its help, and then whether it may change
// when a run goes on. The keys are stored in checkpoints, so a renamed one keeps its old as an
// alias.
#pragma once

#include "compiler/plan/state_layout.h"
#include "data/shards/transform.h"
#include "run/spec/augmentation_options.h"
#include "run/spec/option.h"
#include "run/weights/class_match.h"

namespace convoy {

inline constexpr int kLargestBatch = 1 << 20;
inline constexpr int kLargestImageSize = 8192;
inline constexpr int kMostWorkers = 256;
inline constexpr int kMostThreads = 1024;
inline constexpr int kMostMicroBatches = 256;  // a program holds each one's operations

enum class DeviceKind : std::uint8_t { automatic, cpu, cuda, reference };

namespace syntax {

Syntax<Precision> precision();
Syntax<std::optional<Precision>> precision_or_auto();
Syntax<Interpolation> interpolation();
Syntax<ImageSize> image_size();  // 224, or 128,256

}  // namespace syntax

// In PyTorch's job files, zero workers means loading without extra processes. Here it means one.
Option<int> workers_option(OptionGroup* group);
Option<std::string> launcher_option(OptionGroup* group);
Option<ClassMatching> class_matching_option(OptionGroup* group, OptionRules rules = {});
Option<int> fold_option(OptionGroup* group);
enum class Shuffle : std::uint8_t { automatic, global, blocks };
Option<Shuffle> shuffle_option(OptionGroup* group, const char* fallback, std::string help);
Flag tta_option(OptionGroup* group);
// Of --classes and tables.
Option<std::string> encoding_option(OptionGroup* group);
Option<bool> exif_option(OptionGroup* group, const char* fallback, const char* help);
Option<std::vector<double>> value_range_option(OptionGroup* group, const char* help);
std::optional<ValueRange> range_of(const Option<std::vector<double>>& option);

// clang-format off

struct FastPathOptions final : OptionGroup {
  using OptionGroup::OptionGroup;
  Option<Fusion> fusion{this, "--fusion NAME", "auto",
      syntax::one_of<Fusion>({{"auto", Fusion::automatic}, {"all", Fusion::all},
                              {"none", Fusion::none}}),
      "auto takes the fusions that prove right and faster, all those that prove right, and none "
      "the plain program", kFree};
  Option<std::vector<std::string>> bar_engine{this, "--bar-engine ID,...", "", syntax::engines(),
      "leave out these engines or rewrites on a GPU, named as in the log: dgrad-25",
      {.on_resume = OnResume::free, .accumulates = true}};
};

struct DeviceOptions final : OptionGroup {
  explicit DeviceOptions(OptionGroup* parent) : OptionGroup(parent, "Device") {}
  Option<DeviceKind> kind{this, "--device NAME", "auto",
      syntax::one_of<DeviceKind>({{"auto", DeviceKind::automatic}, {"cpu", DeviceKind::cpu},
                                  {"cuda", DeviceKind::cuda},
                                  {"reference", DeviceKind::reference}}),
      "auto, cpu, cuda, or reference (naive loops, for checking)", kFree};
  // Resuming compares what it came to, and only on the same processor.
  Option<std::optional<Precision>> precision{this, "--precision NAME", "auto",
      syntax::precision_or_auto(),
      "auto, fp32, tf32, bf16 or fp16; auto is bf16 on Ampere and later, fp16 on older GPUs and "
      "fp32 on the CPU", kFree};
  Option<int> threads{this, "--threads N", "", syntax::integer(1, kMostThreads),
      "compute threads for each rank (default: its share of the cores)", kFree};
  Flag deterministic{this, "--deterministic", "false", syntax::flag(),
      "on a GPU, take fixed engines that give the same bits every time", kFree};
  Flag no_graph{this, "--no-graph", "false", syntax::flag(),
      "launch a GPU's kernels one by one instead of as a CUDA graph", kFree};
  FastPathOptions fast_paths{this};
  Option<Path> engine_cache{this, "--engine-cache DIR", "", syntax::path(),
      "where the trials of a GPU's fast paths are remembered, or none (default: ~/.cache/convoy)",
      kFree};
  Flag share_gpu{this, "--share-gpu", "false", syntax::flag(),
      "let ranks use the same GPU; slow, and meant for tests", kFree};
  Option<double> gpu_fraction{this, "--gpu-fraction X", "", syntax::number(kPositiveUpToOne),
      "use at most this part of the GPU's memory (default: Run:ai's fraction, or 1)", kFree};
  Option<std::string> backend{this, "--backend NAME", "",
      syntax::one_of<std::string>({{"nccl", "nccl"}, {"gloo", "gloo"}, {"mpi", "mpi"}}),
      "nccl, gloo or mpi, as in PyTorch job files; nccl asks for a GPU, and collectives always "
      "follow the device and the launcher", kFree};
};

// For plan_launch(), and so not for the command itself.
struct LaunchOptions final : OptionGroup {
  explicit LaunchOptions(OptionGroup* parent = nullptr) : OptionGroup(parent, "Launch") {}
  Option<int> nproc{this, "--nproc N", "", syntax::processes(),
      "ranks for this process to start, or gpu for one a GPU (default: Slurm's --gpus-per-task, "
      "or 1)", kFree};
  Option<std::string> rendezvous{this, "--rendezvous HOST[:PORT]", "", syntax::text(),
      "where ranks meet without MPI (default: as the launcher says)", kFree};
  Option<std::string> launcher = launcher_option(this);
  Option<double> timeout{this, "--timeout SECONDS", "300", syntax::seconds(),
      "time within which a job ends once a rank is silent or stuck", kFree};
};

struct StepOptions final : OptionGroup {
  explicit StepOptions(OptionGroup* parent) : OptionGroup(parent, "Memory and communication") {}
  Option<int> accumulate{this, "--accumulate N", "1", syntax::integer(1, kMostMicroBatches),
      "split each rank's batch into N micro-batches"};
  Flag recompute{this, "--recompute", "false", syntax::flag(),
      "keep fewer activations, and compute them again in backward",
      {.on_resume = OnResume::free, .alias = "grad-checkpointing"}};
  Flag sync_bn{this, "--sync-bn", "false", syntax::flag(),
      "take batch norm's statistics over all ranks"};
  Option<double> bucket_mb{this, "--bucket-mb X", "25",
      syntax::number({.highest = 1 << 20, .excludes_lowest = true}),
      "gradients are summed in buckets of about this many MiB", kFree};
  Option<Precision> gradient_precision{this, "--gradient-precision NAME", "fp32",
      syntax::one_of<Precision>({{"fp32", Precision::fp32}, {"bf16", Precision::bf16}}),
      "fp32, or bf16 to send half as much between ranks on a slow network", kFree};

  // The config must have its global batch and ranks.
  void configure(StepConfig& config) const;
};

struct NormalisationOptions final : OptionGroup {
  using OptionGroup::OptionGroup;
  Option<std::vector<double>> mean{this, "--mean X,...", "", syntax::numbers(kUpToOne),
      "on the 0-1 scale, one value or one a channel (default: the weights', or else the data's)"};
  Option<std::vector<double>> std{this, "--std X,...", "", syntax::numbers({1e-6, 1}), "likewise"};

  // These, or else `usual`, for each of the channels.
  Normalisation or_else(const Normalisation& usual, int channels) const;
};

struct ResizingOptions final : OptionGroup {
  using OptionGroup::OptionGroup;
  Option<ImageSize> image_size{this, "--image-size N", "", syntax::image_size(),
      "resize to N x N, or with H,W to that height and width (default: the data's size if all "
      "images have one and --augment is not imagenet, else 224)", {.alias = "img-size"}};
  Option<ResizeMode> fit{this, "--resize NAME", "", syntax::named<ResizeMode>(kResizeNames),
      "for an image of another shape: crop its centre, squeeze it, or pad it with black (default: "
      "crop)"};
  Option<ImageSize> eval_size{this, "--eval-size N", "", syntax::image_size(),
      "evaluate at this size instead"};
  Option<int> eval_resize{this, "--eval-resize N", "", syntax::integer(1, kLargestSide),
      "the short side from which evaluation cuts the centre (default: its size, or 8/7 of it with "
      "--augment imagenet)"};
  Option<Interpolation> interpolation{this, "--interpolation NAME", "bilinear",
      syntax::interpolation(), "bilinear or bicubic", {.alias = "train-interpolation"}};
  Option<int> channels{this, "--channels N", "", syntax::integer(1, kMostChannels),
      "1 shows RGB images as grey, and 3 grey ones as RGB; other bands need no option (default: "
      "the data's)", {.alias = "in-chans"}};

  Transforms transforms(const DatasetHeader& data, const Augmentation& augmentation,
                        bool as_for_imagenet) const;
};

struct PreprocessingOptions final : OptionGroup {
  explicit PreprocessingOptions(OptionGroup* parent) : OptionGroup(parent, "Preprocessing") {}
  ResizingOptions resizing{this};
  NormalisationOptions normalisation{this};
};

// clang-format on

// Throws if --eval-resize is given where nothing is cropped.
void require_crop_for(const Option<int>& eval_resize, ResizeMode fit);

}  // namespace convoy
