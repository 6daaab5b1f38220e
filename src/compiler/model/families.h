// The built-in models, as model files. Each family adds its members.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

namespace convoy {

struct BuiltIn {
  std::string name;
  std::function<std::string()> text;
};
using Zoo = std::vector<BuiltIn>;

void add_plain_networks(Zoo& zoo);  // simple-cnn, VGG and DenseNet
void add_resnets(Zoo& zoo);         // and RegNets
void add_mobile_networks(Zoo& zoo);
void add_convnexts(Zoo& zoo);

// Writes a model file, a line for each of the network's own layers. Those that have parameters are
// what --layer-decay counts, so a family groups its layers as timm does.
class ModelText {
 public:
  // The keys of one layer, without the braces around them.
  template <class... Values>
  void add(fmt::format_string<Values...> keys, Values&&... values) {
    layers_ += "  { " + fmt::format(keys, std::forward<Values>(values)...) + " },\n";
  }

  // A stage of `count` named blocks, numbered from `start`, of which the first has its own keys.
  void add_stage(const std::string& keys, const std::string& first, const std::string& rest,
                 int count, int start = 0) {
    add("{}{}{}", keys, first, start > 0 ? fmt::format(", start = {}", start) : "");
    if (count > 1) {
      add("{}{}, start = {}{}", keys, rest, start + 1,
          count > 2 ? fmt::format(", repeat = {}", count - 1) : "");
    }
  }

  std::string finish(const std::string& heading, const std::string& blocks) const {
    return heading + "\nlayers = [\n" + layers_ + "]\n" + blocks;
  }

 private:
  std::string layers_;
};

}  // namespace convoy
