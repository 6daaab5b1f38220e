#include "run/spec/suggestions.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace convoy {
namespace {

// What other trainers' options are nearest to. Unlike aliases, they need not take the same values.
struct Counterpart {
  std::string_view foreign;  // separated by spaces
  const char* option;
  const char* remark = "";
};
constexpr Counterpart kCounterparts[] = {
    {"wd", "weight-decay"},
    {"arch", "model"},
    {"optim", "optimizer"},
    {"b", "batch-size"},
    {"j", "workers"},
    {"amp amp-dtype fp16 bf16", "precision"},
    {"gpus nproc-per-node", "nproc", " Under srun, ask Slurm for the GPUs instead."},
    {"pretrained pretrained-path weights", "init",
     " It takes a file, or OWNER/NAME on the Hugging Face hub."},
    {"checkpoint", "weights"},
    {"results-file", "csv"},
    {"topk", "top"},
    {"resume", "resume-from", " That forks a run; to go on with one, repeat its command."},
    {"experiment", "out", " It is the run's own folder."},
    {"model-ema model-ema-warmup", "ema",
     " It takes the decay, such as 0.9998, and always warms up."},
    {"aa auto-augment randaugment", "rand-augment", " timm's rand-m9-n2 is nearest to 2,9."},
    {"no-aug", "augment", " Nothing is augmented unless you ask."},
    {"input-size", "image-size", " It takes H,W, and the channels come from the data."},
    {"crop-pct", "eval-resize", " It takes the image size divided by that fraction."},
    {"crop-mode train-crop-mode", "resize"},
    {"ratio", "crop-scale", " A crop's shape is always within 3/4 and 4/3 of the input's."},
    {"remode recount", "random-erasing", " It erases one box, with zeros."},
    {"mixup-prob mixup-switch-prob mixup-mode mixup-off-epoch", "mixup",
     " Every batch is mixed, by mixup or CutMix with even chances."},
    {"bce-loss", "loss", " Give it bce."},
    {"bce-pos-weight pos-weight", "class-weights"},
    {"grad-accum-steps", "accumulate", " It divides --batch-size, and does not multiply it."},
    {"lr-base lr-base-size", "base-batch", " It is the batch that --lr is meant for."},
    {"warmup-lr", "warmup-epochs", " A warm-up starts from 0."},
    {"decay-epochs", "milestones", " It lists the epochs, for --schedule step."},
    {"cooldown-epochs", "epochs", " The schedule spans them all."},
    {"patience-epochs early-stopping", "patience",
     " It ends the run; there is no schedule that lowers the rate on a plateau."},
    {"recovery-interval", "checkpoint-every"},
    {"validation-batch-size vb", "batch-size", " Evaluation takes the same batch."},
    {"folds kfold", "fold", " It takes one of the folds that `convoy pack --folds` made."}};

// What needs no option here, or is another command's.
constexpr std::pair<std::string_view, const char*> kRemarks[] = {
    {"val-fraction split-seed group-key task label-key class-map train-split val-split dataset",
     "`convoy pack` settles the splits and labels, and `convoy pack --help` has its options"},
    {"num-classes", "the classes come from the data, so leave it out"},
    {"channels-last torchcompile torchscript pin-mem no-prefetcher dist-bn sched-on-updates "
     "local-rank",
     "Convoy sees to that by itself, so leave it out"},
    {"log-wandb", "`convoy-wandb RUN` sends a run to Weights & Biases"}};

}  // namespace

std::string suggest_option(OptionGroup& spec, std::string spelling, const char* prefix) {
  std::ranges::replace(spelling, '_', '-');
  if (const OptionBase* option = spec.find(spelling)) {
    return fmt::format("; did you mean {}{}?", prefix, option->key());
  }
  const auto is_among = [&](std::string_view names) {
    return std::ranges::count(split(names, " "), spelling) > 0;
  };
  for (const auto& [foreign, option, remark] : kCounterparts) {
    if (is_among(foreign) && spec.find(option) != nullptr) {
      return fmt::format("; did you mean {}{}?{}", prefix, option, remark);
    }
  }
  for (const auto& [foreign, remark] : kRemarks) {
    if (is_among(foreign) && spec.find("data") != nullptr) {
      return fmt::format("; {}", remark);
    }
  }
  std::vector<std::string> keys;
  std::ranges::transform(spec.options(), std::back_inserter(keys), &OptionBase::key);
  return did_you_mean(spelling, keys, prefix);
}

}  // namespace convoy
