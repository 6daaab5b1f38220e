#include "run/weights/class_match.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "compiler/graph/parameters.h"
#include "run/weights/model_card.h"

namespace convoy {
namespace {

using Outputs = std::vector<std::int32_t>;

Outputs in_order(std::size_t count) {
  Outputs outputs(count);
  std::iota(outputs.begin(), outputs.end(), 0);
  return outputs;
}

Outputs by_name(const std::vector<std::string>& data, const std::vector<std::string>& model) {
  if (data == model) {
    return in_order(data.size());  // two of ImageNet's classes are called crane
  }
  std::multimap<std::string, std::int32_t> indices;
  for (std::size_t i = 0; i < model.size(); ++i) {
    indices.emplace(model[i], i);
  }
  Outputs outputs;
  for (const std::string& name : data) {
    if (indices.count(name) != 1) {
      return {};
    }
    outputs.push_back(indices.find(name)->second);
  }
  return outputs;
}

Outputs by_number(const std::vector<std::string>& data, int count) {
  Outputs outputs;
  for (const std::string& name : data) {
    if (outputs.emplace_back(parse_number<std::int32_t>(name).value_or(-1)) < 0 ||
        outputs.back() >= count) {
      return {};
    }
  }
  return outputs;
}

void reorder_rows(const Outputs& outputs, HostTensor& tensor) {
  const std::vector<std::byte> old = tensor.bytes;
  const std::size_t row = old.size() / outputs.size();
  for (std::size_t label = 0; label < outputs.size(); ++label) {
    std::copy_n(&old[outputs[label] * row], row, &tensor.bytes[label * row]);
  }
}

// Constants cannot be moved, nor can rows that another layer takes too.
bool has_rows_of_its_own(const Graph& network) {
  std::size_t uses = 0;
  for (int index = network.classifier(); index < network.size(); ++index) {
    uses += network.parameters(network[index]).size();
  }
  const auto can_move = [&](const Parameter& own) {
    return own.classifies && own.uses.size() == 1 && own.values.size() <= 1 && !own.dims.empty() &&
           own.dims.front() == network.classes();
  };
  return network.has_a_row_for_each_class() &&
         std::cmp_equal(std::ranges::count_if(tensors_of(network), can_move), uses);
}

}  // namespace

Outputs match_classes(const std::vector<std::string>& data, const std::vector<std::string>& model,
                      int outputs, ClassMatching how) {
  const bool as_many = std::ssize(data) == outputs;
  if (how == ClassMatching::position) {
    if (!as_many) {
      throw InputError(
          "the data has {} classes and the weights {}, so they cannot be matched by position; "
          "leave out --match-classes",
          data.size(), outputs);
    }
    return in_order(data.size());
  }
  if (how == ClassMatching::name && !model.empty()) {
    return by_name(data, model);
  }
  Outputs numbers = by_number(data, outputs);
  if (how == ClassMatching::number && numbers.empty()) {
    throw InputError("the data's classes are not numbers below {}; leave out --match-classes",
                     outputs);
  }
  // torchvision's ImageFolder sorts 10 before 2, so weights from elsewhere may have either order.
  const bool ambiguous = how == ClassMatching::name && as_many && are_named(data);
  return ambiguous ? Outputs() : numbers;
}

bool reorder_classifier(const Graph& network, const Outputs& outputs, NamedTensors& tensors) {
  Outputs sorted = outputs;
  std::ranges::sort(sorted);
  if (sorted != in_order(network.classes())) {
    return false;
  }
  if (sorted == outputs) {
    return true;
  }
  if (!has_rows_of_its_own(network)) {
    return false;
  }
  for (const Parameter& parameter : parameters_of(network)) {
    for (auto& [name, tensor] : tensors) {
      if (parameter.classifies && (name + ".").starts_with(parameter.name + ".") &&
          tensor.dims == parameter.dims) {
        reorder_rows(outputs, tensor);
      }
    }
  }
  return true;
}

void require_same_order(const std::vector<std::string>& names, const std::vector<std::string>& own,
                        const std::string& file) {
  if (!are_named(own) && by_name(names, own).empty()) {
    return;  // numbers give way to names, even to other numbers
  }
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < own.size(); ++i) {
    places.emplace(own[i], i);
  }
  for (std::size_t i = 0; i < std::min(names.size(), own.size()); ++i) {
    if (const auto found = places.find(names[i]); found != places.end() && names[i] != own[i]) {
      throw InputError(
          "{} calls output {} '{}', which the weights say is output {}; leave out --classes, or "
          "list them in the weights' order",
          file, i, printable(names[i]), found->second);
    }
  }
}

}  // namespace convoy
