#include "compiler/plan/lowering.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/plan/recompute.h"

namespace convoy {

namespace {

Piece whole(const Tensor& tensor) { return {tensor, 0, 0, tensor.shape.c}; }

}  // namespace

Lowering::Lowering(const Graph& graph, const Pass& pass, Mode mode)
    : graph_(graph),
      pass_(pass),
      mode_(mode),
      values_(graph.size()),
      saved_(graph.size()),
      needs_gradient_(graph.size()) {}

void Lowering::feed(int index, const Tensor& x, bool wants_gradient) {
  values_[index] = {{x}};
  needs_gradient_[index] = wants_gradient;
}

Tensor Lowering::forward() {
  for (at_ = 0; at_ < graph_.size(); ++at_) {
    first_instruction_.push_back(pass_.program.instructions.size());
    if (node().op) {
      const auto needs = [&](int input) -> bool { return needs_gradient_[input]; };
      needs_gradient_[at_] = training() && (std::ranges::any_of(node().inputs, needs) || learns());
      node().op->forward(*this);
    }
  }
  first_instruction_.push_back(pass_.program.instructions.size());
  return values_.back().affine.x;
}

void Lowering::backward(const Tensor& dy) {
  Program& program = pass_.program;
  gradients_[graph_.size() - 1] = dy;
  for (int end = graph_.size(); end > 0; end = at_ + 1) {
    const std::size_t begin = program.instructions.size();
    for (at_ = end - 1; at_ >= 0 && node().block == graph_[end - 1].block; --at_) {
      complete_gradient();
      if (node().op && differentiates()) {
        node().op->backward(*this, gradients_.at(at_));
        gradients_.erase(at_);
      }
    }
    if (pass_.config.recompute) {
      recompute_for(program, begin, first_instruction_[at_ + 1], first_instruction_[end]);
    }
  }
}

const Tensor& Lowering::input(int i) const {
  if (value(i).affine.shift || value(i).activation) {
    throw Error(
        "lowering: {} cannot apply the coefficients of {}; this is a bug in Convoy, please report "
        "it",
        node().label, value(i).owner);
  }
  return value(i).affine.x;
}

Tensor Lowering::activation(const Shape& shape) {
  return pass_.program.add_padded(compute_type(pass_.config.precision),
                                  {pass_.micro.count, shape.h, shape.w, shape.c});
}

Tensor Lowering::like(const Tensor& tensor) {
  Tensor twin = pass_.program.add_tensor(tensor.type, tensor.shape);
  twin.padding = tensor.padding;
  return twin;
}

Tensor Lowering::mask_for(const Tensor& tensor) {
  Shape shape = tensor.shape;
  shape.c /= kChannelGroup;
  return pass_.program.add_tensor(DType::u8, shape);
}

Tensor Lowering::by_channel(int samples) {
  return pass_.program.add_padded(master_type(pass_.config.precision),
                                  {.n = samples, .c = node().shape.c});
}

Tensor Lowering::make_output() { return output().affine.x = activation(node().shape); }

Tensor Lowering::part(const Tensor& flat, const char* ending) const {
  return pass_.state.part(flat, node().name + ending);
}

void Lowering::give(int i, const Tensor& term) {
  if (wants(i)) {
    add_term(node().inputs[i], term);
  }
}

void Lowering::add_term(int index, const Tensor& term) {
  masked_.erase(index);
  if (pieces_.contains(index)) {
    splice_gradient(index, whole(term));
  } else if (const auto [sum, is_first] = gradients_.try_emplace(index, term); !is_first) {
    const Tensor total = like(term);
    add("gradient", BnApply{.main = {term}, .residual = {sum->second}, .y = total});
    sum->second = total;
  }
}

void Lowering::give(int i, const Piece& term) {
  const int index = node().inputs[i];
  if (wants(i) && (gradients_.contains(index) || !pieces_.try_emplace(index, term).second)) {
    splice_gradient(index, term);
  }
}

void Lowering::give(int i, const Tensor& term, const Window& window) {
  if (window == Window{}) {
    give(i, term);
  } else if (wants(i)) {
    strided_.emplace(node().inputs[i], std::pair(term, window));
  }
}

bool Lowering::can_mask() const {
  const int index = node().inputs.front();
  const auto takes = [&](const Node& other) { return std::ranges::count(other.inputs, index) > 0; };
  return value().mask && !pieces_.contains(index) &&
         std::ranges::none_of(std::span(graph_.nodes()).first(at_), takes);
}

void Lowering::give_masked(const Tensor& sum) {
  give(0, sum);
  masked_.insert(node().inputs.front());
}

// Makes one tensor of all that the node at hand has been given.
void Lowering::complete_gradient() {
  if (pieces_.contains(at_)) {
    splice_gradient(at_, {});
  }
  while (const auto strided = strided_.extract(at_)) {
    const auto& [term, window] = strided.mapped();
    if (const Tensor sum = take_sum(at_, true)) {
      add("gradient", SubsampleGrad{term, is_masked() ? values_[at_].mask : Bits{}, sum, window});
      gradients_[at_] = sum;
    } else {
      const Tensor spread = activation(node().shape);
      add("gradient", Resample{term, spread, Filter::average, window, true});
      add_term(at_, spread);
    }
  }
}

// Adds the term to what the node has so far, as a tensor of its own.
void Lowering::splice_gradient(int index, const Piece& term) {
  const auto piece = pieces_.extract(index);
  const Tensor total = activation(graph_[index].shape);
  add("gradient", Splice{{term, piece ? piece.mapped() : whole(gradients_.at(index))}, total});
  gradients_[index] = total;
}

Piece Lowering::take_groups(int index) {
  if (const auto sum = gradients_.extract(index)) {
    return whole(sum.mapped());
  }
  const auto found = pieces_.find(index);
  const bool fits = found != pieces_.end() && found->second.count == graph_[index].shape.c &&
                    (found->second.from | found->second.count) % kChannelGroup == 0;
  return fits ? pieces_.extract(found).mapped() : Piece{};
}

Tensor Lowering::take_terms(bool in_place) { return take_sum(node().inputs.front(), in_place); }

Tensor Lowering::take_sum(int index, bool in_place) {
  const auto found = gradients_.find(index);
  if (found == gradients_.end()) {
    return {};
  }
  const auto shares = [&](const auto& other) { return other.second.overlaps(found->second); };
  const auto lies_in = [&](const auto& piece) { return piece.second.x.overlaps(found->second); };
  if (in_place &&
      (std::ranges::count_if(gradients_, shares) > 1 || std::ranges::any_of(pieces_, lies_in))) {
    return {};
  }
  return gradients_.extract(found).mapped();
}

}  // namespace convoy
