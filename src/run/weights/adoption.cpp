#include "run/weights/adoption.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "compiler/graph/parameters.h"

namespace convoy {
namespace {

bool fits(const NamedTensors& tensors, const Parameter& parameter) {
  const auto found = tensors.find(parameter.name);
  return found != tensors.end() && found->second.dims == parameter.dims;
}

// As timm's adapt_input_conv: one channel gets the sum of all filters, and more take them in turn,
// scaled so that the outputs keep their size. Returns the file's channels, or 0 if nothing changed.
std::int64_t adapt_stem(const Parameter& stem, NamedTensors& tensors) {
  const auto found = tensors.find(stem.name);
  if (found == tensors.end() || !stem.is_stem || found->second.dims.size() != 4) {
    return 0;
  }
  const std::int64_t from = found->second.dims[1];
  const std::int64_t to = stem.dims[1];
  if (from == to || from == 0 ||
      found->second.dims != std::vector{stem.dims[0], from, stem.dims[2], stem.dims[3]}) {
    return 0;
  }
  const HostTensor source = found->second.converted(DType::f64);
  HostTensor adapted = HostTensor::zeros(DType::f64, stem.dims);
  const std::int64_t window = stem.dims[2] * stem.dims[3];
  const double scale = to == 1 ? 1 : static_cast<double>(from) / static_cast<double>(to);
  for (std::int64_t filter = 0; filter < stem.dims[0]; ++filter) {
    for (std::int64_t channel = 0; channel < (to == 1 ? from : to); ++channel) {
      for (std::int64_t at = 0; at < window; ++at) {
        adapted.as<double>()[(filter * to + channel % to) * window + at] +=
            scale * source.as<double>()[(filter * from + channel % from) * window + at];
      }
    }
  }
  found->second = std::move(adapted);
  return from;
}

// A model has no bias right before a batch norm, whose running mean then must not include the
// file's. Returns the names of the biases, which leave the tensors.
std::vector<std::string> fold_biases(const Graph& network, NamedTensors& tensors) {
  std::vector<std::string> folded;
  for (const Node& norm : network.nodes()) {
    const Node& before = network[norm.inputs.empty() ? 0 : norm.inputs.front()];
    if (const auto own = network.parameters(before); own.empty() || own[0].role != Role::filter) {
      continue;  // a bias that the model has is a node between the two
    }
    const auto bias = tensors.find(before.name + ".bias");
    const auto mean = tensors.find(norm.name + ".running_mean");
    if (bias != tensors.end() && mean != tensors.end() && bias->second.dims == mean->second.dims) {
      const HostTensor shift = bias->second.converted(DType::f64);
      mean->second = mean->second.converted(DType::f64);
      const std::span<double> values = mean->second.as<double>();
      std::ranges::transform(values, shift.as<double>(), values.begin(), std::minus());
      folded.push_back(bias->first);
      tensors.erase(bias);
    }
  }
  return folded;
}

// Empty if it can stay.
std::string reason_for_new_classifier(const WeightsFile& file,
                                      const std::vector<Parameter>& parameters,
                                      const std::vector<std::string>& classes) {
  for (const Parameter& parameter : parameters) {
    if (parameter.classifies && !fits(file.tensors, parameter)) {
      const auto found = file.tensors.find(parameter.name);
      return found != file.tensors.end() && !found->second.dims.empty() &&
                     found->second.dims[0] != std::ssize(classes)
                 ? fmt::format("the file has {} classes and the data {}", found->second.dims[0],
                               classes.size())
                 : "the file has none of this shape";
    }
  }
  return "";
}

// Moves the classifier's rows to the data's order, or returns why it cannot.
std::string match_classifier(const ModelCard& card, const Graph& network,
                             const std::vector<std::string>& classes, ClassMatching matching,
                             NamedTensors& tensors) {
  if (card.captured && card.classes.empty() && matching == ClassMatching::name) {
    return "";  // its user has built it for this data
  }
  const auto outputs = match_classes(classes, card.classes, network.classes(), matching);
  // The weights go back into a module whose user counts on the order that they named.
  if (card.captured && std::ssize(outputs) == network.classes() &&
      !std::ranges::is_sorted(outputs)) {
    throw InputError(
        "the captured module has the data's classes in another order; pack the data with --classes "
        "in the module's order");
  }
  if (reorder_classifier(network, outputs, tensors)) {
    return "";
  }
  if (std::ssize(outputs) == network.classes()) {
    return "the data has the classes in another order, and this model's cannot be moved";
  }
  return are_named(card.classes) && are_named(classes)
             ? "the file's classes are not the data's"
             : "no names say that the file's classes are the data's (--match-classes position "
               "does)";
}

}  // namespace

std::vector<std::string> adopt_weights(const WeightsFile& file, const Graph& network,
                                       const DatasetHeader& data, ClassMatching matching,
                                       NamedTensors& weights) {
  const std::vector<std::string>& classes = data.classes;
  const std::vector<Parameter> parameters = parameters_of(network);
  NamedTensors tensors = file.tensors;
  const Parameter& stem = parameters.front();
  const std::int64_t adapted_from = stem.classifies ? 0 : adapt_stem(stem, tensors);
  const std::vector<std::string> folded = fold_biases(network, tensors);
  std::string reason = reason_for_new_classifier(file, parameters, classes);
  if (const std::optional<Objective>& own = file.card.objective;
      reason.empty() && own && (own->task == Task::regression) != (data.task == Task::regression)) {
    reason = fmt::format("the file's task is {} and the data's {}", name_of(own->task),
                         name_of(data.task));
  }
  if (reason.empty()) {
    reason = match_classifier(file.card, network, classes, matching, tensors);
  } else if (matching != ClassMatching::name) {
    throw InputError("the classifier of {} cannot be kept, since {}; leave out --match-classes",
                     file.path.string(), reason);
  }
  std::vector<std::string> replaced;
  std::vector<std::string> missing;
  for (const Parameter& parameter : parameters) {
    for (const std::string& alias : parameter.aliases) {
      tensors.erase(alias);
    }
    if (parameter.classifies && !reason.empty()) {
      replaced.push_back(parameter.name);
    } else if (!fits(tensors, parameter)) {
      missing.push_back(parameter.name);
    } else {
      const HostTensor& tensor = weights[parameter.name] = std::move(tensors.at(parameter.name));
      if (!is_finite(tensor)) {
        throw InputError("{} in {} has values that are not finite; start from other weights",
                         parameter.name, file.path.string());
      }
    }
  }
  const std::size_t loaded = parameters.size() - replaced.size() - missing.size();
  if (loaded < missing.size()) {
    throw InputError(
        "only {} of the {} tensors of {} are in {}; give the --model that the weights are for, or "
        "leave it out",
        loaded, parameters.size(), network.name(), file.path.string());
  }
  for (const Parameter& parameter : parameters) {
    const bool is_missing = std::ranges::count(missing, parameter.name) > 0;
    const bool is_drawn = parameter.classifies && !reason.empty() && parameter.role == Role::filter;
    if (parameter.is_fixed && (is_missing || is_drawn)) {
      throw InputError(
          "the model freezes {}, which cannot be taken from {}, since {}; let it train, or give "
          "other weights",
          parameter.name, file.path.string(),
          is_missing ? "the file has none of that name and shape" : reason);
    }
    if (parameter.frozen && is_missing && !parameter.uses.empty()) {
      throw InputError(
          "--freeze would keep {} at random values, since {} has none of that name and shape; "
          "leave out --freeze, or give the --model that the weights have",
          parameter.name, file.path.string());
    }
  }
  std::vector<std::string> unused;
  std::ranges::transform(file.outside, std::back_inserter(unused), printable);
  for (const auto& [name, tensor] : tensors) {
    if (!weights.contains(name) && !name.ends_with(".num_batches_tracked")) {
      unused.push_back(printable(name));
    }
  }

  std::vector<std::string> lines = {fmt::format("{} tensors from {}", loaded, file.path.string())};
  lines.insert(lines.end(), file.notes.begin(), file.notes.end());
  if (adapted_from > 0) {
    lines.push_back(
        fmt::format("adapted {} from {} to {} channel(s)", stem.name, adapted_from, stem.dims[1]));
  }
  const auto list = [&](const std::string& heading, const std::vector<std::string>& names) {
    if (!names.empty()) {
      lines.push_back(fmt::format("{}: {}", heading, join(names, ", ")));
    }
  };
  list("replaced the classifier, since " + reason, replaced);
  list(R"(moved into the next norm's running mean; bias = "always" would keep them)", folded);
  list("not loaded, since the file has none of that name and shape", missing);
  list("not loaded, since the model has no place for them", unused);
  return lines;
}

}  // namespace convoy
