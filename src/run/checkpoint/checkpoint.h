// All that a run needs to go on, and the file that holds it.
#pragma once

#include <cmath>

#include "base/safetensors.h"

namespace convoy {

// What computed the run. On the same platform it goes on bit for bit, if that is `repeatable`.
struct Platform {
  int ranks = 1;
  int threads = 0;  // 0 on a GPU
  std::string processor;
  std::string precision;
  bool repeatable = true;
  std::string transport;  // what sums the ranks' gradients on CPUs; empty if nothing, or unknown
  std::string fusion = "auto";
  bool sums_in_bf16 = false;
  // These four are empty where a release did not record them.
  std::string version;  // Convoy's, with its commit
  std::string libraries;
  std::string instruction_set;
  std::string graph;  // a hash of its nodes, since a built-in model is stored by name alone
};

// How far the run has come. Order and augmentation follow from the step.
struct Progress {
  std::int64_t step = 0;
  std::int64_t steps_per_epoch = 1;
  std::int64_t horizon = 0;  // steps that the schedule spans
  bool evaluated = false;    // at this very step
  std::string result;        // of the last evaluation, for people
  std::int64_t best_step = -1;
  std::string best_by = "top1";  // which was all that a release without this field had
  double best_value = NAN;
  double best_loss = NAN;
  std::int64_t since_best = 0;  // evaluations
  std::string reached;          // the metric that met its goal at the last evaluation, if one did
  double reached_value = NAN;
};

struct RunRecord {
  Metadata settings;       // by option
  std::uint64_t data = 0;  // the dataset's fingerprint
  std::string parent;      // the checkpoint that the run was forked from
  Platform platform;
  Progress progress;
  double loss_scale = 1;  // these three as in StepState
  double clean_steps = 0;
  double updates = 0;
  bool kept = false;       // never pruned
  std::uint64_t init = 0;  // a hash of the --init file; 0 if there was none, or it is not known
  std::string source;      // the real path of a --data that was not shards
  std::string cache;       // where that was packed
  bool average_warms_up = false;
};

struct Checkpoint {
  RunRecord record;
  Metadata description;  // of the model, as in a weights file
  NamedTensors weights;
  NamedTensors moments;
  NamedTensors averages;  // of the weights; empty if the run keeps none

  // What evaluation sees, and weights files hold.
  const NamedTensors& model() const { return averages.empty() ? weights : averages; }
};

// Whether a safetensors file with this metadata is a checkpoint.
bool is_checkpoint(const Metadata& metadata);

// Replaces `path` atomically.
void write_checkpoint(const Path& path, const Checkpoint& checkpoint,
                      const std::function<void()>& guard);

// Throws Damage, or an InputError that names `path` if it is of a later format.
Checkpoint parse_checkpoint(std::span<const std::byte> file, const Path& path);

// Reads the header alone, and so cannot verify it.
RunRecord read_record(const Path& path);

}  // namespace convoy
