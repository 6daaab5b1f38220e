#include "run/api/evaluate.h"

#include <cmath>

#include "base/agreement.h"
#include "base/text.h"
#include "run/setup/inputs.h"
#include "run/setup/pixel_match.h"
#include "run/setup/trained_model.h"
#include "run/train/evaluation.h"
#include "run/train/outputs_file.h"
#include "run/weights/class_match.h"

namespace convoy {
namespace {

// Every rank's values, by rank.
std::vector<float> gather_floats(World& world, const std::vector<float>& own) {
  const std::string bytes =
      join(world.gather(std::string(as_text(std::as_bytes(std::span(own))))), "");
  std::vector<float> all(bytes.size() / sizeof(float));
  std::ranges::copy(bytes, reinterpret_cast<char*>(all.data()));
  return all;
}

class EvalJob {
 public:
  EvalJob(const Session& session, const EvalSpec& spec)
      : session_(session), world_(session.world()), spec_(spec) {}

  EvalResult run() {
    WeightsFile weights = load_weights(session_, spec_.model.weights, spec_.model.name);
    DataPlaces places{.cache = spec_.data_cache.value_or("")};
    together(world_, [&] {
      places.reading = {pixels_for(weights.card, spec_.model).viewing,
                        {"one-class", "many-classes"}};
    });
    opened_ = open_data(session_, spec_.data, places, Dataset::Splits::all);
    data_ = opened_.dataset.get();
    together(world_, [&] {
      choose_split_and_model(std::move(weights));
      claim_output();
    });
    device_ = std::make_unique<Device>(open_device(session_, spec_.device, spec_.workers.get()));
    engine_ = model_->load(world_, *device_, share_.count,
                           Sampler::evaluation(split_->size(), share_).steps(),
                           device_->backend->traits().steps_in_flight + kBatchesAhead);
    together(world_, [&] { prepare(); });
    EvalRecord record;
    or_abort(world_, [&] { record.totals = score(); });
    together(world_, [&] {
      if (saved_) {
        saved_->finish();
      }
    });
    return result_of(record);
  }

 private:
  void choose_split_and_model(WeightsFile weights) {
    const std::string name = spec_.split.value_or(
        data_->val() == nullptr && data_->find("test") != nullptr ? "test" : "val");
    split_ = data_->find(name);
    if (split_ == nullptr) {
      std::vector<std::string> names;
      std::ranges::transform(data_->splits(), std::back_inserter(names), &Split::name);
      throw InputError("{} has no split '{}'; give --split {}", spec_.data.text(), name,
                       join(names, " or "));
    }
    const auto each = std::min<std::int64_t>(
        spec_.batch_size.within(syntax::integer(1, kLargestBatch / world_.size())),
        ceil_div<std::int64_t>(split_->size(), world_.size()));
    share_ = Share::of(static_cast<int>(each) * world_.size(), world_.rank(), world_.size());
    model_ = std::make_unique<TrainedModel>(std::move(weights), spec_.model, data_->image());
    match_pixels(model_->weights.card, *split_, spec_.model,
                 world_.is_root() ? world_.logger() : silent_logger());
    outputs_ = match_classes(data_->classes(), model_->weights.card.classes,
                             model_->network.classes(), *spec_.match_classes);
    if (outputs_.empty() && !spec_.save.given()) {
      throw InputError(
          "the data's {} classes, such as '{}', cannot be matched with the model's {}, such as "
          "'{}'; name the model's with --classes FILE, say how with --match-classes position or "
          "number, or give --save to get logits and features alone",
          data_->classes().size(), printable(data_->classes().front()), model_->classes.size(),
          printable(model_->classes.front()));
    }
  }

  void claim_output() {
    if (world_.is_root() && spec_.save.given()) {
      std::vector<Path> inputs = opened_.files();
      std::ranges::copy(model_->files(spec_.model), std::back_inserter(inputs));
      save_ = OutputsFile::claim(*spec_.save, inputs);
    }
  }

  void prepare() {
    if (!world_.is_root()) {
      return;
    }
    world_.logger().info(model_->describe());
    if (spec_.save.given()) {
      OutputsFile::Heading heading{split_->read_names(), {}, data_->classes(), model_->classes};
      for (std::int64_t sample = 0; sample < split_->size(); ++sample) {
        heading.labels.push_back(split_->label(sample));
      }
      Audience audience(save_);
      opened_.narrow(audience);
      audience.narrow_to(model_->weights.path);
      const PrivateWriting privately(audience);
      saved_ = std::make_unique<OutputsFile>(save_, heading, *engine_, model_->network);
    }
  }

  EvalTotals score() {
    const Sampler sampler = Sampler::evaluation(split_->size(), share_);
    BatchSource batches(*engine_, *data_, *split_, model_->weights.card.transform, sampler,
                        sampler.steps(), device_->workers);
    correct_.resize(data_->classes().size());
    const auto relabel = [&](const HostBatch& batch) {
      for (std::int32_t& label : batch.labels) {
        label = label == kNoLabel || outputs_.empty() ? kNoLabel : outputs_[label];
      }
    };
    const ScopedProgress progress(world_.logger());
    const auto count = [&](const ScoredBatch& batch) {
      take(batch);
      if (world_.is_root()) {
        progress.show("scoring", batch.first + batch.count, split_->size());
      }
    };
    const EvalTotals totals =
        evaluate_all(*engine_, batches, world_, {.before = relabel, .after = count});
    world_.sum(correct_.data(), correct_.size(), DType::f64);
    return totals;
  }

  void take(const ScoredBatch& batch) {
    for (int i = 0; i < batch.count && !outputs_.empty(); ++i) {
      const std::int32_t label = split_->label(batch.first + i);
      correct_[label] +=
          prediction_of(*engine_, model_->network, batch.slot, i).top_class == outputs_[label] ? 1
                                                                                               : 0;
    }
    if (spec_.save.given()) {
      const Outputs own = Outputs::of(*engine_, model_->network, batch.slot, batch.count);
      const Outputs all{gather_floats(world_, own.logits), gather_floats(world_, own.features)};
      if (saved_) {
        saved_->append(all);
      }
    }
  }

  EvalResult result_of(const EvalRecord& record) const {
    EvalResult result{split_ == data_->val() && data_->val_is_test() ? "test" : split_->name(),
                      split_->size()};
    if (outputs_.empty()) {
      return result;
    }
    result.score = record;
    const std::vector<std::int64_t> counts = split_->class_counts();
    for (std::size_t label = 0; label < counts.size(); ++label) {
      if (counts[label] > 0) {
        const double top1 = 100 * correct_[label] / static_cast<double>(counts[label]);
        result.by_class.push_back(
            {data_->classes()[label], counts[label], std::llround(correct_[label]), top1});
        result.balanced += top1;
      }
    }
    result.balanced /= static_cast<double>(result.by_class.size());
    return result;
  }

  const Session& session_;
  World& world_;
  const EvalSpec& spec_;
  OpenData opened_;
  const Dataset* data_ = nullptr;
  const Split* split_ = nullptr;
  Share share_;
  std::unique_ptr<TrainedModel> model_;
  std::vector<std::int32_t> outputs_;  // by label; empty if the classes cannot be matched
  std::unique_ptr<Device> device_;
  std::unique_ptr<Engine> engine_;
  Path save_;
  std::unique_ptr<OutputsFile> saved_;  // rank 0's alone
  std::vector<double> correct_;         // by label
};

}  // namespace

EvalResult evaluate(const Session& session, const EvalSpec& spec) {
  return EvalJob(session, spec).run();
}

}  // namespace convoy
