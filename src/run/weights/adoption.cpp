#include "run/weights/adoption.h"

#include "base/error.h"
#include "base/text.h"
#include "compiler/graph/parameters.h"

namespace convoy {
namespace {

bool fits(const NamedTensors& tensors, const Parameter& parameter) {
  const auto found = tensors.find(parameter.name);
  return found != tensors.end() && found->second.dims == parameter.dims;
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
  if (reorder_classifier(network, match_classes(classes, card.classes, network.classes(), matching),
                         tensors)) {
    return "";
  }
  return are_named(card.classes) && are_named(classes)
             ? "the file's classes are not the data's"
             : "no names say that the file's classes are the data's (--match-classes position "
               "does)";
}

}  // namespace

std::vector<std::string> adopt_weights(const WeightsFile& file, const Graph& network,
                                       const std::vector<std::string>& classes,
                                       ClassMatching matching, NamedTensors& weights) {
  const std::vector<Parameter> parameters = parameters_of(network);
  NamedTensors tensors = file.tensors;
  std::string reason = reason_for_new_classifier(file, parameters, classes);
  if (reason.empty()) {
    reason = match_classifier(file.card, network, classes, matching, tensors);
  } else if (matching != ClassMatching::name) {
    throw InputError("the classifier of {} cannot be kept, since {}; leave out --match-classes",
                     file.path.string(), reason);
  }
  std::vector<std::string> replaced;
  std::vector<std::string> missing;
  for (const Parameter& parameter : parameters) {
    if (parameter.classifies && !reason.empty()) {
      replaced.push_back(parameter.name);
    } else if (!fits(file.tensors, parameter)) {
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
    throw InputError("only {} of the {} tensors of {} are in {}; {}", loaded, parameters.size(),
                     network.name(), file.path.string(),
                     file.card.model.name.empty()
                         ? "give weights under torchvision's names"
                         : "they are for --model " + printable(file.card.model.name));
  }
  for (const Parameter& parameter : parameters) {
    if (parameter.frozen && !fits(file.tensors, parameter)) {
      throw InputError(
          "--freeze would keep {} at random values, since {} has none of that name and shape; "
          "leave "
          "out --freeze, or give the --model and --channels that the weights have",
          parameter.name, file.path.string());
    }
  }
  std::vector<std::string> unused;
  for (const auto& [name, tensor] : file.tensors) {
    if (!weights.contains(name) && !name.ends_with(".num_batches_tracked")) {
      unused.push_back(printable(name));
    }
  }

  std::vector<std::string> lines = {fmt::format("{} tensors from {}", loaded, file.path.string())};
  const auto list = [&](const std::string& heading, const std::vector<std::string>& names) {
    if (!names.empty()) {
      lines.push_back(fmt::format("{}: {}", heading, join(names, ", ")));
    }
  };
  list("replaced the classifier, since " + reason, replaced);
  list("not loaded, since the file has none of that name and shape", missing);
  list("not loaded, since the model has no place for them", unused);
  return lines;
}

}  // namespace convoy
