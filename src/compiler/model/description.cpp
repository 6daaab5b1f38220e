#include "compiler/model/description.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.h"
#include "compiler/model/entry.h"

namespace convoy {
namespace {

constexpr int kMostEntries = 2000;
constexpr int kMostLayerChannels = 1 << 16;
constexpr int kLargestWindow = 63;

// In the order of a Layer's stages.
enum class Type : std::uint8_t {
  conv,
  linear,
  norm,
  relu,
  maxpool,
  avgpool,
  dropout,
  scale,
  residual
};

Type type_of(const Entry& entry) {
  const std::vector<std::string> names = {"conv",    "linear",  "norm",  "relu",    "maxpool",
                                          "avgpool", "dropout", "scale", "residual"};
  const std::string typed = lower_case(entry.text("type"));
  const auto found = std::ranges::find(names, typed);
  if (found == names.end()) {
    entry.refuse(
        fmt::format("unknown type '{}'; choose one of {}", printable(typed), join(names, ", ")),
        "type");
  }
  return static_cast<Type>(found - names.begin());
}

Window read_pool(const Entry& entry) {
  entry.allow({"type", "size", "stride", "padding", "global"});
  if (entry.flag("global", false)) {
    entry.allow({"type", "global"});
    return kWholeMap;
  }
  const int size = entry.integer("size", 1, kLargestWindow, 2);
  return {size, size, entry.integer("stride", 1, kLargestWindow, size),
          entry.integer("padding", 0, size / 2, 0)};
}

// Entries arrive one stage at a time, and as many as can share a Layer do.
class DescriptionReader {
 public:
  DescriptionReader(Network& network, int classes) : network_(network), classes_(classes) {}

  void read(const std::vector<Entry>& entries) {
    if (type_of(entries.front()) > Type::linear) {
      entries.front().refuse("the first layer must be a conv or a linear one");
    }
    Scope top;
    for (std::size_t at = 0; at < entries.size();) {
      if (type_of(entries[at]) == Type::residual) {
        const Residual block = read_residual(entries[at], top);
        entries[at++].blame([&] { network_.add(block); });
      } else {
        network_.add(read_layer(entries, at, network_.output(), top));
      }
    }
    if (network_.output() != Shape{.c = classes_}) {
      entries.back().refuse(fmt::format(
          R"(the model ends in {}, and the data's classes need 1x1x{}; end it with {{ type = "linear" }})",
          describe_map(network_.output()), classes_));
    }
  }

 private:
  struct Scope {
    std::string prefix;
    std::map<std::string, int> counts;  // of each kind of name
  };

  std::string name_for(const Entry& entry, Scope& scope, const std::string& kind) {
    const std::string own = entry.text("name", fmt::format("{}{}", kind, ++scope.counts[kind]));
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.';
    };
    const std::string top = own.substr(0, own.find('.'));
    if (top.empty() || top == "optimizer" || top == "ema" || !std::ranges::all_of(own, is_plain)) {
      entry.refuse("a name has letters, digits, dots and underscores, and is not optimizer or ema",
                   "name");
    }
    if (!names_.insert(scope.prefix + own).second) {
      entry.refuse(fmt::format("two layers are called {}{}; rename one", scope.prefix, own),
                   "name");
    }
    return scope.prefix + own;
  }

  Layer read_layer(const std::vector<Entry>& entries, std::size_t& at, const Shape& input,
                   Scope& scope) {
    Layer layer;
    for (std::optional<Type> last; at < entries.size(); ++at) {
      const Entry& entry = entries[at];
      const Type type = type_of(entry);
      if (last && (type <= std::max(*last, Type::linear) || type == Type::residual)) {
        break;
      }
      if (++stages_ > kMostEntries) {
        entry.refuse(fmt::format("a model has at most {} layers", kMostEntries));
      }
      add_stage(entry, type, scope, layer);
      entry.blame([&] {
        Layer trial = layer;
        network_.connect(trial, input);
      });
      last = type;
    }
    return layer;
  }

  void add_stage(const Entry& entry, Type type, Scope& scope, Layer& layer) {
    switch (type) {
      case Type::conv: {
        entry.allow({"type", "name", "channels", "size", "stride", "padding", "groups", "bias"});
        const int size = entry.integer("size", 1, kLargestWindow, 3);
        layer = {.name = name_for(entry, scope, "conv"),
                 .channels = entry.integer("channels", 1, kMostLayerChannels),
                 .window = {size, size, entry.integer("stride", 1, kLargestWindow, 1),
                            entry.integer("padding", 0, size - 1, size / 2)},
                 .groups = entry.integer("groups", 1, kMostLayerChannels, 1),
                 .bias = entry.flag("bias", true)};
        break;
      }
      case Type::linear:
        entry.allow({"type", "name", "channels", "bias"});
        layer = {.name = name_for(entry, scope, "fc"),
                 .channels = entry.has("channels")
                                 ? entry.integer("channels", 1, kMostLayerChannels)
                                 : classes_,
                 .linear = true,
                 .bias = entry.flag("bias", true)};
        break;
      case Type::norm:
        entry.allow({"type", "name"});
        layer.norm = name_for(entry, scope, "bn");
        break;
      case Type::relu:
        entry.allow({"type"});
        layer.relu = true;
        break;
      case Type::maxpool:
        layer.pool = read_pool(entry);
        break;
      case Type::avgpool:
        layer.average = read_pool(entry);
        break;
      case Type::dropout:
        entry.allow({"type", "p"});
        layer.dropout = entry.number("p", 0.5);
        if (!(layer.dropout >= 0 && layer.dropout < 1)) {
          entry.refuse("p is a probability: give at least 0, and less than 1", "p");
        }
        break;
      case Type::scale:
        entry.allow({"type", "factor"});
        layer.factor = entry.number("factor");
        if (!std::isnormal(static_cast<float>(layer.factor))) {
          entry.refuse("factor must be finite, and not 0", "factor");
        }
        break;
      case Type::residual:
        entry.refuse("a residual block cannot hold another; put them one after the other");
    }
  }

  // The shortcut projects, as a ResNet's does, where the body changes the shape.
  Residual read_residual(const Entry& entry, Scope& top) {
    entry.allow({"type", "name", "layers", "relu"});
    Scope scope{name_for(entry, top, "res") + "."};
    Residual block{.relu = entry.flag("relu", true)};
    const std::vector<Entry> entries = entry.entries("layers");
    Shape shape = network_.output();
    std::int64_t stride = 1;
    for (std::size_t at = 0; at < entries.size();) {
      Layer connected = block.body.emplace_back(read_layer(entries, at, shape, scope));
      shape = network_.connect(connected, shape);
      for (const Window& window : {connected.window, connected.pool.value_or(Window{}),
                                   connected.average.value_or(Window{})}) {
        stride = std::min<std::int64_t>(stride * window.stride, kLargestWindow);
      }
    }
    if (stride > 1 || shape.c != network_.output().c) {
      block.shortcut = Layer{.name = scope.prefix + "downsample.0",
                             .norm = scope.prefix + "downsample.1",
                             .channels = shape.c,
                             .window = {.stride = static_cast<int>(stride)}};
      if (!names_.insert(block.shortcut->name).second ||
          !names_.insert(block.shortcut->norm).second) {
        entry.refuse("downsample.0 and downsample.1 are the shortcut's names; rename the layer");
      }
    }
    return block;
  }

  Network& network_;
  int classes_;
  int stages_ = 0;
  std::set<std::string> names_;
};

}  // namespace

Network read_description(const std::string& text, const std::string& source, Shape image,
                         int classes) {
  const toml::table table = parse_toml(text, source);
  const Entry top(table, source);
  top.allow({"layers", "init"});
  const std::string init = top.text("init", "default");
  if (init != "default" && init != "kaiming") {
    top.refuse(R"(init is "default", as torch.nn.Conv2d has it, or "kaiming", as ResNets do)",
               "init");
  }
  Network network(source, image,
                  init == "kaiming" ? ConvInit::kaiming_fan_out : ConvInit::module_default);
  DescriptionReader(network, classes).read(top.entries("layers"));
  return network;
}

bool same_description(const std::string& a, const std::string& b) {
  return parse_toml(a, "the model") == parse_toml(b, "the model");
}

}  // namespace convoy
