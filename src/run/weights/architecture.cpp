#include "run/weights/architecture.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "compiler/model/zoo.h"
#include "data/shards/transform.h"
#include "run/weights/foreign_names.h"

namespace convoy {
namespace {

std::vector<Parameter> usual_parameters(const std::string& model) {
  return parameters_of(build_model(model, {1, kUsualSize, kUsualSize, 3}, 1));
}

std::string first_part(const std::string& name) { return name.substr(0, name.find('.')); }
// "layer1.0.bn1." of "layer1.0.bn1.weight".
std::string layer_of(const std::string& name) { return name.substr(0, name.rfind('.') + 1); }

// The inputs of a stem follow from the images' channels, and a linear layer's from their size.
bool has_shape_of(const Parameter& parameter, std::vector<std::int64_t> dims, bool is_stem) {
  if (dims.size() == parameter.dims.size() && (is_stem || dims.size() == 2) && dims.size() > 1) {
    dims[1] = parameter.dims[1];
  }
  return dims == parameter.dims;
}

// How a file's tensors stand to a model's backbone. Each text is about the first of its kind.
struct Fit {
  std::size_t shared = 0;
  std::size_t differing = 0;
  std::string contrary;  // a tensor that the model would drop, or a norm of another kind
  std::string lacking;   // one that the file cannot give

  Fit(const std::string& model, const NamedTensors& tensors) {
    const std::vector<Parameter> parameters = usual_parameters(model);
    const NetworkPlace place = NetworkPlace::of(parameters, tensors);
    for (const Parameter& parameter : parameters) {
      if (!parameter.classifies) {
        compare(parameter, &parameter == parameters.data(), place.name_of(parameter), model,
                tensors);
      }
    }
    look_for_spares(parameters, place.prefix, model, tensors);
  }

 private:
  void differ(std::string& kind, const std::string& text) {
    ++differing;
    kind = kind.empty() ? printable(text) : kind;
  }

  void compare(const Parameter& parameter, bool is_stem, const std::string& name,
               const std::string& model, const NamedTensors& tensors) {
    const auto found = tensors.find(name);
    if (found != tensors.end() && has_shape_of(parameter, found->second.dims, is_stem)) {
      ++shared;
    } else if (found != tensors.end()) {
      differ(
          is_stem ? lacking : contrary,
          fmt::format("its {} has the shape [{}], and that of {} [{}]", name,
                      fmt::join(found->second.dims, ", "), model, fmt::join(parameter.dims, ", ")));
    } else if (parameter.role == Role::statistic && tensors.contains(layer_of(name) + "weight")) {
      differ(contrary,
             fmt::format("it has no {}, so its norms are not the batch norms of {}", name, model));
    } else {
      differ(lacking, fmt::format("it has no {}, which {} needs", name, model));
    }
  }

  // A tensor is the backbone's if it lies in one of the model's stages, or is a convolution's. Any
  // other belongs to a head, which fine-tuning replaces.
  void look_for_spares(const std::vector<Parameter>& parameters, const std::string& prefix,
                       const std::string& model, const NamedTensors& tensors) {
    std::set<std::string> names;
    std::set<std::string> stages;
    std::string classifier;
    for (const Parameter& parameter : parameters) {
      names.insert(parameter.name);
      if (parameter.classifies) {
        classifier = layer_of(parameter.name);
      } else {
        stages.insert(first_part(parameter.name));
      }
    }
    for (const auto& [whole, tensor] : tensors) {
      if (!whole.starts_with(prefix) || whole.ends_with(".num_batches_tracked")) {
        continue;
      }
      if (const std::string name = whole.substr(prefix.size());
          !names.contains(name) && !name.starts_with(classifier) &&
          (stages.contains(first_part(name)) || tensor.dims.size() > 2)) {
        differ(contrary, fmt::format("it has {}, for which {} has no place", whole, model));
      }
    }
  }
};

}  // namespace

Recognition recognise(const NamedTensors& tensors, const std::string& likely) {
  Recognition best;
  double highest = 0;
  for (const std::string& model : model_names()) {
    const Fit fit(model, tensors);
    const double share =
        static_cast<double>(fit.shared) / static_cast<double>(fit.shared + fit.differing);
    if (share > std::max(highest, 0.25) || (share == highest && share > 0 && model == likely)) {
      highest = share;
      best.model = model;
      best.reason = fit.contrary.empty() ? fit.lacking : fit.contrary;
    }
  }
  return best;
}

std::string sign_against(const std::string& model, const NamedTensors& tensors) {
  return Fit(model, tensors).contrary;
}

bool differ_in_stem_alone(const std::string& one, const std::string& other) {
  const std::vector<Parameter> ones = usual_parameters(one);
  const std::vector<Parameter> others = usual_parameters(other);
  const auto same = [](const Parameter& a, const Parameter& b) {
    return a.name == b.name && a.dims == b.dims;
  };
  return !same(ones.front(), others.front()) &&
         std::equal(ones.begin() + 1, ones.end(), others.begin() + 1, others.end(), same);
}

}  // namespace convoy
