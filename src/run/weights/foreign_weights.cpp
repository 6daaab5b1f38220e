#include "run/weights/foreign_weights.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "run/weights/architecture.h"
#include "run/weights/foreign_config.h"
#include "run/weights/foreign_names.h"

namespace convoy {
namespace {

constexpr const char* kDescribeIt =
    "describe it in a file for --model, or capture its module with Python's convoy.capture";

std::int64_t extent_of(const NamedTensors& tensors, const std::string& name, std::size_t axis) {
  const auto found = tensors.find(name);
  return found != tensors.end() && axis < found->second.dims.size() ? found->second.dims[axis] : 0;
}

bool is_built_in(const std::string& name) { return std::ranges::count(model_names(), name) > 0; }

class ForeignReading {
 public:
  ForeignReading(const WeightsSource& source, WeightsContents contents) : source_(source) {
    file_.path = source.path;
    file_.tensors = under_torchvision_names(std::move(contents.tensors));
    if (!contents.note.empty()) {
      file_.notes.push_back(contents.note);
    }
    as_config([&] { config_ = ForeignConfig::parse(source.config, source.preprocessor); });
    if (config_.architecture.empty() && config_.card.assumed && !contents.config.empty()) {
      is_in_checkpoint_ = true;
      as_config([&] { config_ = ForeignConfig::parse(contents.config, source.preprocessor); });
    }
  }

  WeightsFile read_for(ModelSpec model) && {
    if (model.name.empty()) {
      model.name = own_model();
    } else if (!is_model_file(model.name)) {
      require_tensors_of(model.name, file_);
      require_config_of(model.name);
    }
    file_.card = config_.card;
    file_.card.model = model;
    const std::vector<Parameter> parameters = outline_of(model);
    int channels = 0;
    if (!parameters.empty()) {
      unwrap(parameters);
      const Parameter& stem = parameters.front();
      const std::int64_t inputs = extent_of(file_.tensors, stem.name, 1);
      channels = stem.is_stem && inputs <= kMostChannels ? static_cast<int>(inputs) : 0;
    }
    as_config([&] {
      file_.card.fit_to_stem(channels);
      read_classes(parameters);
    });
    return std::move(file_);
  }

 private:
  std::string config_name() const {
    return (is_in_checkpoint_ ? "the record of training in " : "the config.json beside ") +
           source_.path.string();
  }

  void as_config(const std::function<void()>& work) const {
    try {
      work();
    } catch (const Damage& damage) {
      throw InputError(
          "cannot use {}{}: {}; {}", config_name(),
          source_.preprocessor.empty() ? "" : " or its preprocessor_config.json", damage.what(),
          is_in_checkpoint_ ? "save the state dict alone" : "mend it, or move it away");
    }
  }

  void require_built_in_config() const {
    const std::string& named = config_.architecture;
    if (!named.empty() && !is_built_in(named)) {
      throw InputError("{} says that it is for {}, and no built-in model computes that; {}",
                       config_name(), printable(named), kDescribeIt);
    }
    if (!config_.departure.empty()) {
      throw InputError("{} has {}, and no built-in model computes that; {}", config_name(),
                       config_.departure, kDescribeIt);
    }
  }

  void require_config_of(const std::string& model) const {
    require_built_in_config();
    if (const std::string& named = config_.architecture;
        !named.empty() && named != model && !differ_in_stem_alone(named, model)) {
      throw InputError("{0} says that it is for {1}, and not {2}; give --model {1}", config_name(),
                       named, model);
    }
  }

  std::string own_model() const {
    require_built_in_config();
    const std::string& named = config_.architecture;
    const auto [nearest, reason] = recognise(file_.tensors, named);
    if (nearest.empty()) {
      throw InputError(
          "{} has no built-in model's tensors under timm's names, which torchvision shares only "
          "for ResNets, DenseNets and VGG; {}",
          source_.path.string(), kDescribeIt);
    }
    if (!reason.empty()) {
      throw InputError("{} is for no built-in model: it is nearest to {}, but {}; {}",
                       source_.path.string(), nearest, reason, kDescribeIt);
    }
    if (!named.empty() && named != nearest) {
      throw InputError(
          "{} says that it is for {}, and the tensors are those of {}; mend it, or move it away",
          config_name(), named, nearest);
    }
    return nearest;
  }

  // The parameters' names do not depend on the image. Empty for a model file that takes none of
  // this size, whose faults are reported once the data's size is known.
  std::vector<Parameter> outline_of(const ModelSpec& model) const {
    for (const int side : {kUsualSize, 32}) {
      try {
        return parameters_of(build_network(model, {1, side, side, 3}, kAnyClasses));
      } catch (const InputError&) {
        continue;
      }
    }
    return {};
  }

  void unwrap(const std::vector<Parameter>& parameters) {
    const NetworkPlace place = NetworkPlace::of(parameters, file_.tensors);
    const std::string prefix = printable(place.prefix);
    const std::string rivals = printable(join(place.rivals, "' and '"));
    if (!rivals.empty() &&
        (!names_an_average(place.prefix) || names_an_average(place.rivals.front()))) {
      throw InputError(
          "{} holds the model several times, under '{}' and '{}'; save the one to use alone",
          source_.path.string(), prefix, rivals);
    }
    if (!rivals.empty()) {
      file_.notes.push_back(
          fmt::format("took the averaged (EMA) copy under '{}', and not '{}'", prefix, rivals));
    } else if (!prefix.empty()) {
      file_.notes.push_back(fmt::format("took the tensors under '{}'", prefix));
    }
    if (place.classifier_prefix != place.prefix) {
      file_.notes.push_back(fmt::format(
          "took the classifier {}",
          printable(place.name_of(*std::ranges::find(parameters, true, &Parameter::classifies)))));
    }
    file_.outside = place.unwrap(parameters, file_.tensors);
  }

  void read_classes(const std::vector<Parameter>& parameters) {
    const int rows = count_outputs(parameters, file_.tensors);
    const int offset = config_.label_offset;
    if (rows == 0) {
      return;
    }
    if (offset >= rows) {
      throw Damage("its label_offset is {}, and the classifier has {} outputs", offset, rows);
    }
    for (const Parameter& parameter : parameters) {
      if (parameter.classifies && extent_of(file_.tensors, parameter.name, 0) == rows) {
        HostTensor& tensor = file_.tensors.at(parameter.name);
        tensor.bytes.erase(tensor.bytes.begin(),
                           tensor.bytes.begin() + std::ssize(tensor.bytes) / rows * offset);
        tensor.dims[0] -= offset;
      }
    }
    file_.card.classes = config_.class_names(rows - offset);
  }

  const WeightsSource& source_;
  ForeignConfig config_;
  bool is_in_checkpoint_ = false;
  WeightsFile file_;
};

}  // namespace

WeightsFile read_foreign(const WeightsSource& source, WeightsContents contents,
                         const ModelSpec& chosen) {
  return ForeignReading(source, std::move(contents)).read_for(chosen);
}

void require_tensors_of(const std::string& model, const WeightsFile& file) {
  if (const std::string sign = sign_against(model, file.tensors); !sign.empty()) {
    const Recognition own = recognise(file.tensors, "");
    throw InputError(
        "{} is for another architecture than {}, since {}; {}", file.path.string(), model, sign,
        !own.model.empty() && own.reason.empty() ? "give --model " + own.model : kDescribeIt);
  }
}

int count_outputs(const std::vector<Parameter>& parameters, const NamedTensors& tensors) {
  const auto weight = std::ranges::find(parameters, true, &Parameter::classifies);
  return static_cast<int>(std::min<std::int64_t>(
      weight != parameters.end() ? extent_of(tensors, weight->name, 0) : 0, kMostClasses));
}

}  // namespace convoy
