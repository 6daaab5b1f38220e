// Turns a graph into operations: each node's forward pass in order, and then each node's gradient
// rule in reverse.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/plan/program.h"
#include "compiler/plan/state_layout.h"

namespace convoy {

enum class Mode : std::uint8_t { training, evaluation };

// One micro-batch on its way through a program.
struct Pass {
  const StepConfig& config;
  const StateLayout& state;
  MicroBatch micro;
  Program& program;

  // How many values of each channel a norm of this map takes its statistics from.
  std::int64_t normalised_count(const Shape& map) const {
    return std::int64_t{state.norm_sums ? micro.global_count : micro.count} * map.h * map.w;
  }
};

// What a node has made. After a rewrite, a norm or bias may leave its coefficients for the node
// that takes the value to apply, and to differentiate.
struct Value {
  Affine affine;
  std::string owner;                     // the node whose coefficients they are
  Tensor mean, inv_std;                  // of a norm that trains
  Tensor sums;                           // of x, if its convolution took them
  int source = -1;                       // the node that made x, under a norm
  std::optional<Activation> activation;  // that is left to a convolution, too
  Bits mask;  // of a ReLU that has no pass of its own to apply it to the gradient
};

class Lowering {
 public:
  Lowering(const Graph& graph, const Pass& pass, Mode mode);

  // Gives one of the graph's inputs its tensor.
  void feed(int index, const Tensor& x, bool wants_gradient = false);
  // Returns the graph's output.
  Tensor forward();
  void backward(const Tensor& dy);
  const Tensor& result_of(int index) const { return values_[index].affine.x; }
  const Tensor& gradient_of_input(int index) const { return gradients_.at(index); }

  // The rest is for the operator of the node at hand.
  const Pass& pass() const { return pass_; }
  const Node& node() const { return graph_[at_]; }
  int inputs() const { return static_cast<int>(node().inputs.size()); }
  const Shape& input_shape(int i = 0) const { return graph_[node().inputs[i]].shape; }
  const Value& value(int i = 0) const { return values_[node().inputs[i]]; }
  const Tensor& input(int i = 0) const;
  bool training() const { return mode_ == Mode::training && at_ >= graph_.first_trained(); }
  // Whether backward will reach this node, and whether it goes on to an input.
  bool differentiates() const { return needs_gradient_[at_]; }
  bool wants(int i = 0) const { return needs_gradient_[node().inputs[i]]; }
  // Whether any of the node's own parameters train.
  bool learns() const { return graph_.count_trained(node()).first > 0; }

  // New tensors: for each sample of a logical shape, like another, and a bit for each of another's.
  Tensor activation(const Shape& shape);
  Tensor like(const Tensor& tensor);
  Tensor mask_for(const Tensor& tensor);
  // In the master type, with a value for each of the node's channels and so many samples.
  Tensor by_channel(int samples = 1);
  // The node's result. This makes it a new activation.
  Tensor make_output();
  Value& output() { return values_[at_]; }
  // What the node's forward pass keeps for its gradient rule.
  std::vector<Tensor>& saved() { return saved_[at_]; }
  std::vector<Tensor>& saved_by(int i) { return saved_[node().inputs[i]]; }
  // The part of a flat buffer for the node's parameter with this ending.
  Tensor part(const Tensor& flat, const char* ending) const;
  // Tells apart the nodes that draw random numbers.
  int next_stream() { return streams_++; }

  void add(const Op& op) { add(node().label, op); }
  void add(const std::string& label, const Op& op) { pass_.program.add(label, op); }

  // Adds a term to an input's gradient, if that is wanted. Terms are summed in the order given.
  void give(int i, const Tensor& term);
  // Likewise for some channels of a tensor, which are not copied unless they have to be.
  void give(int i, const Piece& term);
  // Likewise for the pixels that a strided window of one takes. That is added last.
  void give(int i, const Tensor& term, const Window& window);
  // Whether this node is the last to give to its first input, whose Value has a mask. It may then
  // give the whole sum, masked.
  bool can_mask() const;
  void give_masked(const Tensor& sum);
  // Whether the node's own gradient came that way.
  bool is_masked() const { return masked_.contains(at_); }
  // Hands over the first input's terms so far, for an operation that can add to them as it goes.
  // With `in_place` that is only if nothing else refers to their memory.
  Tensor take_terms(bool in_place);
  // Likewise for any node, as whole channel groups of some tensor.
  Piece take_groups(int index);

 private:
  void add_term(int index, const Tensor& term);
  Tensor take_sum(int index, bool in_place);
  void splice_gradient(int index, const Piece& term);
  void complete_gradient();

  const Graph& graph_;
  const Pass& pass_;
  Mode mode_;
  int at_ = 0;
  int streams_ = 0;
  // By node.
  std::vector<Value> values_;
  std::vector<std::vector<Tensor>> saved_;
  std::vector<bool> needs_gradient_;
  std::vector<std::size_t> first_instruction_;  // of the forward pass, and one more for its end
  // What backward has begun, and not yet passed on. A node has one or the other.
  std::map<int, Tensor> gradients_;
  std::map<int, Piece> pieces_;
  std::multimap<int, std::pair<Tensor, Window>> strided_;  // it may have these too
  std::set<int> masked_;
};

}  // namespace convoy
