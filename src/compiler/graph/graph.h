// A network as a graph: nodes in order, their logical shapes, and what their parameters are called.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/graph/operator.h"

namespace convoy {

// Asks for a network with as many outputs as its description gives, or else with one.
inline constexpr int kAnyClasses = 0;

// A node makes one value, and both go by the node's index.
struct Node {
  std::shared_ptr<const Operator> op;  // none for an input, or where a rewrite has absorbed it
  std::vector<int> inputs;             // none for a tensor either
  std::string name;          // PyTorch's module path, such as "layer1.0.conv1"; may be empty
  std::string settings;      // as the model file gives them
  int depth = 0;             // which of the network's layers it is part of, for --layer-decay
  bool ends_branch = false;  // the last norm of a residual block's body

  // The graph fills in the rest.
  Shape shape;        // of one sample, without padding
  std::string label;  // for people: the nearest layer with a name
  // A block is a run of nodes that takes one value and gives one: a convolution with its norm,
  // activation and pool, or a whole residual block. Freezing, recomputing and rewrites go by
  // blocks.
  int block = 0;

  // Null if the operator is of another kind.
  template <class Kind>
  const Kind* as() const {
    return dynamic_cast<const Kind*>(op.get());
  }
};

class Graph {
 public:
  // Node 0 is the image, of which this is one sample's shape.
  Graph(std::string name, Shape image);

  // Returns its index. Throws an InputError that gives the shapes if they do not fit.
  int add(Node node);
  // Puts a node with one input at this index. Later nodes take its value instead of that input.
  void insert(int index, Node node);
  void mark_end_of_branch(int index) { nodes_[index].ends_branch = true; }
  void set_notes(TensorNotes notes) { notes_ = std::move(notes); }
  // Divides the nodes into blocks, once all are there.
  void finish();
  // Keeps the blocks up to and including this stage, such as "layer2", from training. "backbone"
  // is all but the classifier.
  void freeze_through(const std::string& stage);
  // For rewrites: the node keeps its shape and its place.
  void replace(int index, std::shared_ptr<const Operator> op, std::vector<int> inputs);
  // Also for rewrites: the node and its one input change places.
  void commute(int index);

  // The same operators on another size of image.
  Graph resized(Shape image) const;
  // These nodes alone, as one block. Whatever else they take becomes an input.
  Graph excerpt(const std::vector<int>& nodes) const;

  const std::string& name() const { return name_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const Node& operator[](int index) const { return nodes_[index]; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const Shape& image() const { return nodes_.front().shape; }
  const Shape& output() const { return nodes_.back().shape; }
  int classes() const { return output().c; }

  std::vector<Shape> input_shapes(const Node& node) const;
  std::vector<Parameter> parameters(const Node& node) const;
  const TensorNotes& notes() const { return notes_; }
  // How many of the node's parameters there are that the notes leave to be trained, and how many
  // not.
  std::pair<int, int> count_trained(const Node& node) const;
  // How often each value is taken.
  std::vector<int> uses() const;
  // Whether this value is the image, which an excerpt's inputs need not be.
  bool is_image(int index) const { return index == 0 && has_image_; }
  // Whether only filters that need no padding take the image.
  bool takes_bare_image() const;
  // Whether no node on the way to this value has filtered, split or joined the image's channels.
  bool has_channels_of_image(int index) const;
  // The nodes before this one do not train, and run as in evaluation.
  int first_trained() const { return first_trained_; }
  // The first node of the last block with a filter. The value before it is the features.
  int classifier() const;
  bool has_features() const { return classifier() > 1; }
  const Shape& features() const { return nodes_[classifier() - 1].shape; }
  // Whether each class has its own rows of the classifier's tensors, and nothing else.
  bool has_a_row_for_each_class() const;

  // Every node and its settings as text, which changes whenever what the network computes does.
  std::string definition() const;

 private:
  // Constants do not count.
  bool has_parameters(int index) const;
  int end_of_block(int index) const;

  std::string name_;
  std::vector<Node> nodes_;
  TensorNotes notes_;
  int first_trained_ = 0;
  bool has_image_ = true;
};

// "32x32x3": height, width and channels.
std::string describe_map(const Shape& shape);

}  // namespace convoy
