// Libraries get even padding within the window, and groups that fill whole channel groups. Anything
// else is brought to that form by a copy on either side of the convolution.
#include "compiler/nodes/convolution.h"

#include <cmath>

#include "compiler/nodes/affine.h"
#include "compiler/nodes/kinds.h"

namespace convoy {
namespace {

Distribution normal(double deviation) { return {Distribution::Kind::normal, deviation}; }

Distribution within_root_of(std::int64_t fan) {
  return {Distribution::Kind::uniform, 1 / std::sqrt(static_cast<double>(fan))};
}

Distribution first_filter(const ConvNode& conv, const Shape& filter) {
  const std::int64_t fan_in = filter.index(1, 0, 0);
  const auto kaiming = [](std::int64_t fan) {
    return normal(std::sqrt(2 / static_cast<double>(fan)));
  };
  switch (conv.init) {
    case Init::kaiming:
      return conv.linear ? within_root_of(fan_in) : kaiming(filter.rows());
    case Init::efficientnet:
      return conv.linear ? within_root_of(filter.n) : kaiming(filter.rows() / conv.groups);
    case Init::regnet:
      return conv.linear ? normal(0.01) : kaiming(filter.rows() / conv.groups);
    case Init::convnext:
      return normal(0.02);
    case Init::densenet:
      return conv.linear ? within_root_of(fan_in) : kaiming(fan_in);
    case Init::vgg:
      return conv.linear ? normal(0.01) : kaiming(filter.rows());
    case Init::pytorch:
      break;
  }
  return within_root_of(fan_in);
}

// What of a window's padding is added by a copy, as a window of one, and what is left.
std::pair<Window, Window> split_padding(const Window& window) {
  const auto is_usual = [](const Axis& axis) {
    return axis.before == axis.after && axis.before < axis.reach();
  };
  Window copy;
  Window rest = window;
  if (!is_usual(window.rows) || !is_usual(window.columns)) {
    for (const auto axis : {&Window::rows, &Window::columns}) {
      std::swap((copy.*axis).before, (rest.*axis).before);
      std::swap((copy.*axis).after, (rest.*axis).after);
    }
  }
  return {copy, rest};
}

Prologue prologue_for(const Value& input) {
  return input.activation
             ? Prologue{true, *input.activation, input.affine.scale, input.affine.shift}
             : Prologue{};
}

// The same values with so many channels to a pixel.
Tensor with_width(Lowering& step, const Tensor& x, int width) {
  if (x.shape.c == width) {
    return x;
  }
  Tensor shaped = x;
  shaped.shape.c = width;
  shaped.padding = width - x.channels();
  const Tensor y = step.like(shaped);
  step.add(Splice{{Piece{x, 0, 0, x.channels()}}, y});
  return y;
}

// Likewise, but a packed image has its padding already.
std::pair<Window, Window> windows_of(const ConvNode& conv, const Lowering& step) {
  return conv.packed ? std::pair(Window{}, conv.packed->window)
                     : split_padding(conv.sliding.fitted(step.input_shape()));
}

Tensor packed_like(Lowering& step, const PackedStem& stem, const Tensor& filter) {
  return step.pass().program.add_tensor(filter.type, stem.filter(filter.shape.n));
}

Vector gain_in(const Lowering& step, const Tensor& flat, const Standardization& how) {
  return how.gain ? step.part(flat, ".gain") : Tensor{};
}

// The filter that the convolution takes.
Tensor filter_for(const ConvNode& conv, Lowering& step) {
  const StateLayout& state = step.pass().state;
  const Tensor w = step.part(state.filters, ".weight");
  if (conv.packed) {
    const Tensor patches = packed_like(step, *conv.packed, w);
    step.add(PackFilter{w, patches, conv.packed->patches.side});
    return patches;
  }
  if (const std::optional<Standardization>& how = conv.standardization) {
    const Tensor standard = step.like(w);
    step.add(Standardize{step.part(state.weights, ".weight"), gain_in(step, state.weights, *how),
                         standard, how->epsilon, how->gain.value_or(1)});
    return standard;
  }
  return w;
}

// `op` lacks only its dw.
void add_weight_gradient(const ConvNode& conv, Lowering& step, ConvWgrad op) {
  const StateLayout& state = step.pass().state;
  const Tensor gradient = step.part(state.filter_gradients, ".weight");
  op.dw = conv.packed            ? packed_like(step, *conv.packed, gradient)
          : conv.standardization ? step.like(gradient)
                                 : gradient;
  step.add(op);
  if (conv.packed) {
    step.add(PackFilter{op.dw, gradient, conv.packed->patches.side, true});
  } else if (const std::optional<Standardization>& how = conv.standardization) {
    step.add(StandardizeGrad{
        step.part(state.weights, ".weight"), gain_in(step, state.weights, *how), op.dw, gradient,
        gain_in(step, state.gradients, *how), how->epsilon, how->gain.value_or(1)});
  }
}

std::optional<Standardization> read_standardization(const Entry& entry) {
  if (!entry.flag("standardize", false)) {
    entry.allow(
        {"channels", "size", "stride", "padding", "dilation", "groups", "bias", "standardize"});
    return std::nullopt;
  }
  entry.allow({"channels", "size", "stride", "padding", "dilation", "groups", "bias", "standardize",
               "eps", "gain"});
  return Standardization{read_epsilon(entry),
                         entry.has("gain") ? std::optional(entry.number("gain")) : std::nullopt};
}

void add_with_bias(Draft& draft, const ConvNode& conv, bool bias) {
  const Shape input = draft.input();
  draft.add(conv);
  if (bias) {
    const Shape filter = conv.parameters({&input, 1}).front().shape;
    const bool draws = conv.init == Init::pytorch || conv.init == Init::kaiming;
    BiasNode node;
    node.initial = draws ? within_root_of(filter.index(1, 0, 0)) : Distribution{};
    draft.add(node);
  }
}

// A batch norm takes out whatever a bias adds, so there is one before it only if a model insists.
bool read_bias(Draft& draft) {
  const Entry& entry = draft.entry;
  if (entry.is_text("bias")) {
    return entry.choice("bias", {"always"}, "true or false") == 0;
  }
  draft.left_out_bias = entry.flag("bias", true) && draft.norm_follows;
  return entry.flag("bias", true) && !draft.left_out_bias;
}

}  // namespace

Nature ConvNode::nature() const {
  return sliding.strided({.filters = true, .mixes_all = groups == 1});
}

toml::table ConvNode::describe() const {
  toml::table keys = sliding.describe(linear ? "linear" : "conv");
  keys.insert("groups", groups);
  if (standardization) {
    keys.insert("eps", standardization->epsilon);
    keys.insert("gain", standardization->gain.value_or(1));
  }
  return keys;
}

Shape ConvNode::infer(Shapes inputs) const {
  if (inputs[0].c % groups != 0 || channels % groups != 0) {
    throw InputError(
        "this takes {} to {} channels in {} groups; make both counts multiples of the groups",
        describe_map(inputs[0]), channels, groups);
  }
  return sliding.output(inputs[0], channels);
}

std::vector<Parameter> ConvNode::parameters(Shapes inputs) const {
  const Window window = sliding.fitted(inputs[0]);
  const Shape filter{channels, window.rows.size, window.columns.size, inputs[0].c / groups};
  Parameter weight{".weight", Role::filter, filter, {filter.n, filter.c, filter.h, filter.w}};
  weight.initial = first_filter(*this, filter);
  weight.groups = groups;
  if (linear) {
    weight.dims = {filter.n, filter.index(1, 0, 0)};
  }
  if (standardization && standardization->gain) {
    Parameter gain = Parameter::by_channel(".gain", channels, Distribution::constant(1));
    gain.dims = {channels, 1, 1, 1};
    return {weight, gain};
  }
  return {weight};
}

bool ConvNode::can_apply(Function function, const Shape& input) const {
  constexpr int kWidestGroup = 24;
  const Window window = sliding.fitted(input);
  const int each = input.c / groups;
  if (function == Function::sigmoid || function == Function::hardsigmoid) {
    return false;  // they would not keep the padding at zero
  }
  if (groups == 1) {
    return window == Window{} && input.rows() > 1;
  }
  const bool needs_no_copy =
      (each == 1 || input.c % kChannelGroup == 0) && split_padding(window).first == Window{};
  return each <= kWidestGroup && channels == input.c && needs_no_copy;
}

bool ConvNode::is_pointwise(const Shape& input) const {
  const auto& [rows, columns] = sliding.fitted(input);
  return groups == 1 && !standardization && rows == Axis{1, rows.stride} &&
         columns == Axis{1, columns.stride};
}

void ConvNode::forward(Lowering& step) const {
  const Tensor w = filter_for(*this, step);
  const auto [copy, window] = windows_of(*this, step);
  const Prologue prologue = prologue_for(step.value());
  Tensor x = prologue.present ? step.value().affine.x : step.input();
  if (groups > 1) {
    x = with_width(step, x, w.shape.n / (channels / groups) * w.shape.c);
  }
  if (copy != Window{}) {
    Tensor shaped = x;
    shaped.shape = copy.slide(x.shape, x.shape.c);
    const Tensor bare = std::exchange(x, step.like(shaped));
    step.add(Resample{bare, x, Filter::average, copy});
  }
  Tensor y = step.pass().program.add_tensor(x.type, window.slide(x.shape, w.shape.n));
  y.padding = w.shape.n - channels;
  const Conv conv{x, w, y, {window, step.pass().config.precision == Precision::tf32}, prologue};
  const int width = round_up(channels, kChannelGroup);
  if (measures && step.training() && y.shape.c == width) {
    step.output().sums = sums_for(step, width);
    step.add(ConvStats{conv, step.output().sums});
  } else {
    step.add(conv);
  }
  step.output().affine.x = with_width(step, y, width);
  step.saved() = {x, w};
}

// The weight gradient comes first, so that its all-reduce can start sooner.
void ConvNode::backward(Lowering& step, const Tensor& dy) const {
  const Tensor w = step.saved().back();
  const auto [copy, window] = windows_of(*this, step);
  const ConvGeometry geometry{window, step.pass().config.precision == Precision::tf32};
  const Tensor x = step.saved().front();
  const Tensor wide_dy = with_width(step, dy, w.shape.n);
  if (step.learns()) {
    add_weight_gradient(*this, step, {x, wide_dy, {}, geometry, prologue_for(step.value())});
  }
  if (!step.wants()) {
    return;
  }
  if (groups == 1 && sliding.fitted(step.input_shape()) == Window{} && step.can_mask()) {
    const Epilogue epilogue{.addend = step.take_terms(false), .gate = step.value().mask};
    const Tensor dx = step.like(x);
    step.add(Matmul{ConvPass::dgrad, dy, w, dx, epilogue, geometry.tf32});
    step.give_masked(dx);
    return;
  }
  const Shape& input = step.value().affine.x.shape;
  const Tensor terms = x.shape == input ? step.take_terms(true) : Tensor{};
  Tensor dx = terms ? terms : step.like(x);
  step.add(ConvDgrad{wide_dy, w, dx, geometry, static_cast<bool>(terms)});
  if (copy != Window{}) {
    Tensor shaped = dx;
    shaped.shape = {input.n, input.h, input.w, dx.shape.c};
    const Tensor padded = std::exchange(dx, step.like(shaped));
    step.add(Resample{padded, dx, Filter::average, copy, true});
  }
  step.give(0, with_width(step, dx, input.c));
}

void read_conv(Draft& draft) {
  const Entry& entry = draft.entry;
  ConvNode conv;
  conv.standardization = read_standardization(entry);
  const int inputs = draft.input().c;
  const bool depthwise =
      entry.is_text("groups") && entry.choice("groups", {"depthwise"}, "a number") == 0;
  conv.groups = depthwise ? inputs : entry.integer("groups", 1, kMostLayerChannels, 1);
  conv.channels = entry.is_text("channels")
                      ? std::array{inputs, draft.classes}.at(
                            entry.choice("channels", {"same", "classes"}, "a number"))
                      : entry.integer("channels", 1, kMostLayerChannels,
                                      depthwise ? std::optional(inputs) : std::nullopt);
  conv.sliding = Sliding::read_for_conv(entry);
  conv.init = draft.init;
  add_with_bias(draft, conv, read_bias(draft));
}

void read_linear(Draft& draft) {
  const Entry& entry = draft.entry;
  entry.allow({"channels", "bias", "flatten"});
  ConvNode conv;
  conv.channels =
      entry.has("channels") ? entry.integer("channels", 1, kMostLayerChannels) : draft.classes;
  conv.sliding.whole = entry.flag("flatten", true);
  conv.linear = true;
  conv.init = draft.init;
  add_with_bias(draft, conv, read_bias(draft));
}

}  // namespace convoy
