#include "run/weights/torch_file.h"

#include <algorithm>
#include <bit>

#include "base/json.h"
#include "base/text.h"
#include "run/weights/foreign_names.h"

namespace convoy {
namespace {

constexpr int kDeepestWrapping = 3;
constexpr std::size_t kLongestText = 256;
constexpr std::size_t kMostTensors = 20'000;
// A pickle may refer to one dict many times, or to itself.
constexpr std::size_t kMostVisits = 2'000'000;

// The likeliest first.
constexpr std::string_view kWrappers[] = {
    "state_dict", "model_state_dict", "model_state", "model", "net",
    "network",    "module",           "weights",     "params"};

struct StateDict {
  std::string path;  // the keys that lead to it, joined by dots
  Pickle::Entries tensors;

  std::size_t rank() const {
    const std::string_view key = std::string_view(path).substr(path.rfind('.') + 1);
    return std::ranges::find(kWrappers, key) - std::begin(kWrappers);
  }
};

class StateDictSearch {
 public:
  explicit StateDictSearch(const TorchArchive& archive) : archive_(archive) {
    visit(archive.pickle().top(), "", 0);
  }

  std::vector<StateDict> found;
  bool saw_module = false;

 private:
  void visit(const Pickle::Node& node, const std::string& path, int depth) {
    const Pickle::Entries entries = archive_.pickle().entries(node);
    // Each node that entries() may have looked at counts, whether it was kept or not.
    visits_ += 1 + node.items.size();
    for (std::size_t i = 1; i < 3 && i < node.items.size(); ++i) {
      const Pickle::Node& part = archive_.pickle().item(node, i);
      visits_ +=
          part.items.empty() ? 0 : part.items.size() + archive_.pickle().item(part, 0).items.size();
    }
    if (visits_ > kMostVisits || tensors_ > kMostTensors) {
      throw Damage("it has far more entries than weights do");
    }
    if (std::ranges::count(entries, "_modules", &Pickle::Entries::value_type::first) > 0) {
      saw_module = true;
      return;
    }
    StateDict own{path};
    for (const auto& [key, value] : entries) {
      if (key.size() > kLongestText) {
        continue;
      }
      if (archive_.is_tensor(*value)) {
        own.tensors.emplace_back(key, value);
      } else if (depth < kDeepestWrapping && !value->items.empty() && !key.starts_with("optim")) {
        visit(*value, fmt::format("{}{}{}", path, path.empty() ? "" : ".", key), depth + 1);
      }
    }
    const auto is_weight = [&](const auto& entry) {
      return entry.first.ends_with(".weight") || (entry.first == "weight" && !path.empty());
    };
    if (std::ranges::any_of(own.tensors, is_weight)) {
      tensors_ += own.tensors.size();
      found.push_back(std::move(own));
    }
  }

  const TorchArchive& archive_;
  std::size_t visits_ = 0;
  std::size_t tensors_ = 0;
};

// An average comes first, as in timm's load_checkpoint, unless it lacks some of the tensors. Null
// if no name stands out.
const StateDict* choose_copy(const std::vector<StateDict>& all) {
  const StateDict* plain = nullptr;
  for (const StateDict& one : all) {
    const bool is_known = one.path.empty() || one.rank() < std::size(kWrappers);
    if (is_known && !names_an_average(one.path) &&
        (plain == nullptr || std::pair(one.tensors.size(), plain->rank()) >
                                 std::pair(plain->tensors.size(), one.rank()))) {
      plain = &one;
    }
  }
  const std::size_t needed = plain != nullptr ? plain->tensors.size() : 0;
  const auto average = std::ranges::find_if(all, [&](const StateDict& one) {
    return names_an_average(one.path) && one.tensors.size() >= needed;
  });
  return average != all.end() ? &*average : all.size() == 1 ? all.data() : plain;
}

// Null for all but numbers, short texts, and small lists and dicts of those.
nlohmann::json plain_value(const Pickle& pickle, const Pickle::Node& node, bool may_nest = true) {
  using enum Pickle::Node::Kind;
  constexpr std::size_t kMostItems = 256;
  nlohmann::json value;
  if (node.kind == integer) {
    value = node.integer;
  } else if (node.kind == real) {
    value = std::bit_cast<double>(node.integer);
  } else if (node.kind == text || node.kind == bytes) {
    value = node.text.substr(0, kLongestText);
  } else if (node.kind != other && (!may_nest || node.items.size() > kMostItems)) {
    value = "...";
  } else if (node.kind == list) {
    for (std::size_t i = 0; i < node.items.size(); ++i) {
      value.push_back(plain_value(pickle, pickle.item(node, i), false));
    }
  } else if (node.kind == dict) {
    for (const auto& [key, item] : pickle.entries(node)) {
      value[std::string(key.substr(0, kLongestText))] = plain_value(pickle, *item, false);
    }
  }
  return value;
}

const Pickle::Node* entry_called(const Pickle::Entries& entries, std::string_view key) {
  const auto found = std::ranges::find(entries, key, &Pickle::Entries::value_type::first);
  return found != entries.end() ? found->second : nullptr;
}

// timm's train.py records `arch`, and its command line as `args`.
std::string config_of_checkpoint(const Pickle& pickle) {
  const Pickle::Entries top = pickle.entries(pickle.top());
  const Pickle::Node* arch = entry_called(top, "arch");
  const Pickle::Node* args = entry_called(top, "args");
  const Pickle::Entries options = args != nullptr ? pickle.entries(*args) : Pickle::Entries();
  const auto option = [&](const char* key) {
    const Pickle::Node* node = entry_called(options, key);
    const nlohmann::json value = node != nullptr ? plain_value(pickle, *node) : nullptr;
    return value == "" ? nullptr : value;
  };
  const std::string name = arch != nullptr ? arch->text.substr(0, kLongestText) : "";
  // Without its options timm records the class, such as "resnet", which names no architecture.
  if (option("model") != name) {
    const bool is_specific =
        name == lower_case(name) && name.find_first_of("0123456789") != std::string::npos;
    return is_specific ? as_json({{"architecture", name}}) : "";
  }
  nlohmann::json config = {{"architecture", name.substr(name.rfind('/') + 1)},
                           {"global_pool", option("gp")}};
  config["model_args"] = option("model_kwargs").is_object() ? option("model_kwargs") : nullptr;
  config["model_args"]["bn_eps"] =
      config["model_args"].contains("bn_eps") ? config["model_args"]["bn_eps"] : option("bn_eps");
  if (const nlohmann::json side = option("img_size"); side.is_number()) {
    config["pretrained_cfg"]["input_size"] = {3, side, side};
  }
  for (const char* key : {"input_size", "mean", "std", "crop_pct", "interpolation"}) {
    if (!option(key).is_null()) {
      config["pretrained_cfg"][key] = option(key);
    }
  }
  return as_json(config);
}

}  // namespace

TorchFile parse_torch_file(ByteSpan file) {
  TorchArchive archive(file);
  const StateDictSearch search(archive);
  if (search.found.empty()) {
    throw NotWeights("{}; save its weights with torch.save(model.state_dict(), FILE)",
                     search.saw_module
                         ? "it holds a whole pickled module, whose code alone says what it computes"
                         : "it holds no state dict of a model");
  }
  TorchFile result;
  const StateDict* chosen = choose_copy(search.found);
  std::vector<std::string> others;
  for (const StateDict& one : search.found) {
    if (chosen != nullptr && chosen != &one) {
      others.push_back(fmt::format("'{}'", printable(one.path)));
      continue;
    }
    // Without a choice, the keys become prefixes, among which the model's names can tell.
    for (const auto& [key, node] : one.tensors) {
      const std::string name = fmt::format("{}{}", chosen != nullptr ? "" : one.path + ".", key);
      result.tensors[name] = archive.tensor(*node, name);
    }
  }
  if (chosen != nullptr && !chosen->path.empty()) {
    others.resize(std::min<std::size_t>(others.size(), 5));
    result.note = fmt::format(
        "took the {} '{}'{}{}", names_an_average(chosen->path) ? "averaged (EMA) copy" : "entry",
        printable(chosen->path), others.empty() ? "" : ", and not ", join(others, " or "));
  }
  result.config = config_of_checkpoint(archive.pickle());
  return result;
}

}  // namespace convoy
