#include "compiler/graph/graph.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

bool filters(const Node& node) { return node.op && node.op->nature().filters; }

bool follows(const Node& node, const Node& before) {
  using enum Nature::Follows;
  const Nature::Follows when = node.op->nature().follows;
  return when == always || (when == a_filter && filters(before));
}

}  // namespace

std::string describe_map(const Shape& shape) {
  return fmt::format("{}x{}x{}", shape.h, shape.w, shape.c);
}

Graph::Graph(std::string name, Shape image) : name_(std::move(name)) {
  nodes_.push_back({.shape = image, .label = "input"});
}

int Graph::add(Node node) {
  const std::vector<Shape> inputs = input_shapes(node);
  const Node& before = node.inputs.empty() ? nodes_.back() : nodes_[node.inputs.front()];
  node.label =
      node.name.empty() || (filters(before) && follows(node, before)) ? before.label : node.name;
  node.shape = node.op->infer(inputs);
  if (node.shape.elements() == 0) {
    throw InputError(
        "{}x{} images are too small for {}: a window {} {} does not fit in {}; use larger images "
        "or another model",
        image().h, image().w, name_, node.name.empty() ? "after" : "of", node.label,
        describe_map(inputs.front()));
  }
  nodes_.push_back(std::move(node));
  return size() - 1;
}

void Graph::insert(int index, Node node) {
  const int taken = node.inputs.front();
  std::vector<Node> later(nodes_.begin() + index, nodes_.end());
  nodes_.resize(index);
  add(std::move(node));
  for (Node& own : later) {
    for (int& input : own.inputs) {
      input = input == taken ? index : input + (input >= index ? 1 : 0);
    }
    nodes_.push_back(std::move(own));
  }
}

void Graph::finish() {
  const std::vector<int> all = uses();
  int open = all.front();  // uses that are yet to come, of the values so far
  for (int i = 1; i < size(); ++i) {
    Node& node = nodes_[i];
    const bool is_cut = open == all[i - 1];
    const bool goes_on = i > 1 && all[i - 1] == 1 && follows(node, nodes_[i - 1]);
    node.block = nodes_[i - 1].block + (is_cut && !goes_on ? 1 : 0);
    open += all[i] - static_cast<int>(node.inputs.size());
  }
}

void Graph::replace(int index, std::shared_ptr<const Operator> op, std::vector<int> inputs) {
  nodes_[index].op = std::move(op);
  nodes_[index].inputs = std::move(inputs);
}

void Graph::commute(int index) {
  Node& second = nodes_[index];
  Node& first = nodes_[second.inputs.front()];
  std::swap(first, second);
  std::swap(first.inputs, second.inputs);
  std::swap(first.block, second.block);
  for (Node* node : {&first, &second}) {
    node->shape = node->op->infer(input_shapes(*node));
  }
}

Graph Graph::resized(Shape image) const {
  Graph other(name_, image);
  for (int i = 1; i < size(); ++i) {
    other.add(nodes_[i]);
  }
  other.notes_ = notes_;
  other.first_trained_ = first_trained_;
  return other;
}

Graph Graph::excerpt(const std::vector<int>& nodes) const {
  Graph part(name_, {});
  part.nodes_.clear();
  part.has_image_ = is_image(nodes_[nodes.front()].inputs.front());
  std::map<int, int> places;
  for (const int index : nodes) {
    Node node = nodes_[index];
    node.block = 0;
    for (int& input : node.inputs) {
      if (places.try_emplace(input, part.size()).second) {
        part.nodes_.push_back({.shape = nodes_[input].shape});
      }
      input = places.at(input);
    }
    places[index] = part.size();
    part.nodes_.push_back(std::move(node));
  }
  return part;
}

std::vector<Shape> Graph::input_shapes(const Node& node) const {
  std::vector<Shape> shapes;
  shapes.reserve(node.inputs.size());
  for (const int input : node.inputs) {
    shapes.push_back(nodes_[input].shape);
  }
  return shapes;
}

std::vector<Parameter> Graph::parameters(const Node& node) const {
  return node.op ? node.op->parameters(input_shapes(node)) : std::vector<Parameter>();
}

std::pair<int, int> Graph::count_trained(const Node& node) const {
  std::pair<int, int> counts;
  for (const Parameter& parameter : parameters(node)) {
    if (const auto note = notes_.find(node.name + parameter.name);
        parameter.role != Role::statistic) {
      ++(note == notes_.end() || note->second.trains() ? counts.first : counts.second);
    }
  }
  return counts;
}

bool Graph::has_parameters(int index) const {
  return std::ranges::any_of(parameters(nodes_[index]), [&](const Parameter& parameter) {
    const auto note = notes_.find(nodes_[index].name + parameter.name);
    return note == notes_.end() || note->second.values.empty();
  });
}

std::vector<int> Graph::uses() const {
  std::vector<int> counts(nodes_.size());
  for (const Node& node : nodes_) {
    for (const int input : node.inputs) {
      ++counts[input];
    }
  }
  return counts;
}

bool Graph::takes_bare_image() const {
  return std::ranges::all_of(nodes_, [](const Node& node) {
    return std::ranges::count(node.inputs, 0) == 0 || node.op->nature().mixes_all;
  });
}

bool Graph::has_channels_of_image(int index) const {
  for (; !nodes_[index].inputs.empty(); index = nodes_[index].inputs.front()) {
    if (nodes_[index].shape.c != image().c || filters(nodes_[index])) {
      return false;
    }
  }
  return is_image(index);
}

int Graph::end_of_block(int index) const {
  const int block = nodes_[index].block;
  while (index < size() && nodes_[index].block == block) {
    ++index;
  }
  return index;
}

int Graph::classifier() const {
  const auto has_filter = [&](int at) {
    return has_parameters(at) && parameters(nodes_[at]).front().role == Role::filter;
  };
  int index = size() - 1;
  while (index > 1 && !has_filter(index)) {
    --index;
  }
  while (index > 1 && nodes_[index - 1].block == nodes_[index].block) {
    --index;
  }
  return index;
}

bool Graph::has_a_row_for_each_class() const {
  const auto first = nodes_.begin() + classifier();
  return first->op->nature().mixes_all &&
         std::all_of(first + 1, nodes_.end(), [](const Node& node) {
           return node.op->nature().by_channel && node.inputs.size() == 1;
         });
}

void Graph::freeze_through(const std::string& stage) {
  const int head = classifier();
  std::vector<std::string> stages;
  std::string inner;
  int end = 0;
  for (int i = 1; i < head; ++i) {
    const std::string& path = nodes_[i].name;
    if (!has_parameters(i)) {
      continue;
    }
    if (stage == "backbone" || (path + ".").starts_with(stage + ".")) {
      end = end_of_block(i);
    }
    if (const std::string top = path.substr(0, path.find('.'));
        std::ranges::count(stages, top) == 0) {
      stages.push_back(top);
    }
    if (std::ranges::count(path, '.') > 1) {
      inner = path.substr(0, path.find('.', path.find('.') + 1));
    }
  }
  if (end == 0) {
    stages.emplace_back("backbone");
    throw InputError(
        "--freeze is '{}', which is no stage of {} before its classifier; choose one of {}{}",
        printable(stage), name_, join(stages, ", "),
        inner.empty() ? "" : ", or a part of one, such as " + inner);
  }
  // What has nothing to train goes with the stage, but for the classifier's own dropout.
  for (int i = end; !has_parameters(i) && !(i == head - 1 && nodes_[i].op->nature().drops); ++i) {
    end = end_of_block(i) == i + 1 ? i + 1 : end;
  }
  first_trained_ = std::max(first_trained_, end);
}

std::string Graph::definition() const {
  std::string text;
  for (const Node& node : nodes_) {
    text += fmt::format("{} ({}) {} -> {}\n", node.name, fmt::join(node.inputs, " "), node.settings,
                        describe_map(node.shape));
  }
  for (const auto& [key, note] : notes_) {
    text += fmt::format("{} = {} {} [{}]\n", key, note.name, note.trains(),
                        fmt::join(note.values, " "));
  }
  return text;
}

}  // namespace convoy
