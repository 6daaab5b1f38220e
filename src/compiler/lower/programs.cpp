#include "compiler/lower/programs.h"

#include "compiler/lower/rewrites.h"
#include "compiler/nodes/convolution.h"
#include "compiler/plan/buckets.h"
#include "compiler/plan/finishes.h"
#include "compiler/plan/lanes.h"
#include "compiler/plan/update.h"
#include "compiler/plan/verify.h"

namespace convoy {
namespace {

bool has_filter_copy(const StateLayout& state) { return state.filters.type != state.weights.type; }

// The state as evaluation sees it: where there are moving averages, they stand for the weights.
StateLayout evaluated_state(StateLayout state, Program& program) {
  if (!state.average) {
    return state;
  }
  state.weights = state.average;
  state.running = state.average_running;
  const Tensor filters = state.average.slice(0, state.filter_elements());
  if (has_filter_copy(state)) {
    state.filters = program.add_tensor(state.filters.type, filters.shape);
    program.add("filters", Convert{filters, state.filters});
  } else {
    state.filters = filters;
  }
  return state;
}

// The batch as the first nodes take it.
Tensor lower_input(const Graph& graph, const Pass& pass, Mode mode) {
  const auto& [config, state, micro, program] = pass;
  const BatchTensors& batch = state.batch;
  const bool training = mode == Mode::training;
  const bool mixes = training && config.mixes;
  const Tensor images = batch.images_of(graph.image());
  const int positions = micro.count + (mixes ? 1 : 0);
  const auto [x, patches] = input_for(graph, images.samples(0, micro.count).shape, config, program);
  program.phase = "input";
  if (batch.all_labels && micro.index == 0) {
    program.add("input", Sample{batch.cursor, batch.all_labels, batch.picks, batch.labels});
  }
  program.add("input", Augment{images, batch.picks.samples(micro.first, positions),
                               state.pixel_scale, state.pixel_shift, x,
                               training ? batch.erased.samples(micro.first, positions) : Tensor{},
                               mixes ? batch.terms : Tensor{}, patches});
  program.phase = "forward";
  return x;
}

Op loss_of(const Tensor& logits, const Tensor& dlogits, int classes, const Pass& pass) {
  const auto& [config, state, micro, program] = pass;
  const int positions = micro.count + (config.mixes ? 1 : 0);
  const Tensor labels = state.batch.labels.samples(micro.first, positions);
  const Tensor targets = state.batch.targets.samples(micro.first, positions);
  if (config.objective.loss.kind == LossKind::ce) {
    return CrossEntropy{logits,
                        labels,
                        state.step,
                        classes,
                        config.global_batch,
                        state.loss,
                        dlogits,
                        state.batch.terms,
                        state.class_weights,
                        config.label_smoothing};
  }
  return ElementLoss{logits,
                     targets ? Tensor{} : labels,
                     targets,
                     state.step,
                     classes,
                     config.global_batch,
                     state.loss,
                     dlogits,
                     state.batch.terms,
                     state.class_weights,
                     config.label_smoothing,
                     config.objective.loss};
}

// The gradient of a shared parameter is the sum of those of its uses.
void sum_shared_gradients(const StateLayout& state, Program& program) {
  for (const auto& [parameter, first, padded] : state.slots()) {
    if (parameter.frozen || parameter.uses.size() < 2) {
      continue;
    }
    const Tensor& flat = state.gradients_for(parameter);
    const Shape groups{.n = static_cast<int>(padded.elements() / kChannelGroup),
                       .c = kChannelGroup};
    Tensor sum = state.part(flat, parameter.uses.front()).view(0, groups);
    for (const std::string& use : std::span(parameter.uses).subspan(1)) {
      const Tensor next = use == parameter.uses.back()
                              ? flat.view(first, groups)
                              : program.add_tensor(state.weights.type, groups);
      program.add(parameter.name, Add{sum, state.part(flat, use).view(0, groups), next});
      sum = next;
    }
  }
}

}  // namespace

std::pair<Tensor, Patches> input_for(const Graph& graph, Shape images, const StepConfig& config,
                                     Program& program) {
  const DType type = compute_type(config.precision);
  for (const Node& node : graph.nodes()) {
    if (const auto* conv = node.as<ConvNode>(); conv != nullptr && conv->packed) {
      const Shape& packed = conv->packed->input;
      return {program.add_tensor(type, {images.n, packed.h, packed.w, packed.c}),
              conv->packed->patches};
    }
  }
  return {
      program.add_padded(type, images,
                         graph.takes_bare_image() ? config.image_channel_multiple : kChannelGroup),
      {}};
}

std::vector<Graph> at_each_size(const Graph& network, const StepConfig& config) {
  std::vector<Graph> all = {network};
  for (const Shape& image : config.other_images) {
    all.push_back(network.resized(image));
  }
  return all;
}

Program training_program(const Graph& network, const StepConfig& config, const StateLayout& state) {
  Program program;
  if (!config.trains) {
    return program;
  }
  const Graph graph = rewritten(network, config);
  for (int index = 0; index < config.micro_batches; ++index) {
    const Pass pass{config, state, MicroBatch::of(config, index), program};
    const std::size_t begin = program.instructions.size();
    Lowering lowering(graph, pass, Mode::training);
    lowering.feed(0, lower_input(graph, pass, Mode::training));
    const Tensor logits = lowering.forward();
    const Tensor dlogits = lowering.like(logits);
    program.add("loss", loss_of(logits, dlogits, network.classes(), pass));
    program.phase = "backward";
    const std::size_t backward = program.instructions.size();
    lowering.backward(dlogits);
    sum_shared_gradients(state, program);
    verify_gradients(program, backward, state);
    if (config.fusion != Fusion::none) {
      merge_finishes(program, begin);
    }
    insert_buckets(pass, begin);
  }
  lower_update(config, state, program);
  assign_lanes(program);
  return program;
}

Program evaluation_program(const Graph& network, const StepConfig& config,
                           const StateLayout& state) {
  Program program;
  const StateLayout evaluated = evaluated_state(state, program);
  StepConfig unfolded = config;
  unfolded.folding = Folding::none;
  const Graph graph =
      rewritten(network.resized(state.batch.evaluation_images.samples(0, 1).shape), unfolded);
  for (int index = 0; index < config.micro_batches; ++index) {
    const MicroBatch micro = MicroBatch::of(config, index);
    const Pass pass{config, evaluated, micro, program};
    Lowering lowering(graph, pass, Mode::evaluation);
    lowering.feed(0, lower_input(graph, pass, Mode::evaluation));
    const Tensor logits = lowering.forward();
    const auto own = [&](const Tensor& tensor) { return tensor.samples(micro.first, micro.count); };
    program.add("outputs", Scale{logits, {}, own(state.logits)});
    if (state.features) {
      program.add("outputs",
                  Scale{lowering.result_of(network.classifier() - 1), {}, own(state.features)});
    }
  }
  return program;
}

Program refresh_program(const StateLayout& state) {
  Program program;
  if (has_filter_copy(state)) {
    program.add("filters", Convert{state.weights.slice(0, state.filter_elements()), state.filters});
  }
  return program;
}

}  // namespace convoy
