#include "run/weights/class_match.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/text.h"
#include "run/weights/model_card.h"

namespace convoy {

std::vector<std::int32_t> match_classes(const std::vector<std::string>& data,
                                        const std::vector<std::string>& model, int outputs) {
  std::map<std::string, std::int32_t> indices;
  for (std::size_t i = 0; i < model.size(); ++i) {
    indices.emplace(model[i], i);
  }
  std::vector<std::int32_t> by_name;
  std::vector<std::int32_t> by_number;
  for (const std::string& name : data) {
    by_name.push_back(indices.contains(name) ? indices.at(name) : -1);
    const std::int32_t number = parse_number<std::int32_t>(name).value_or(-1);
    by_number.push_back(number < outputs ? number : -1);
  }
  if (data != model && std::ranges::min(by_name) >= 0) {
    return by_name;
  }
  // Position beats number, since torchvision's ImageFolder sorts 10 before 2.
  if (std::ssize(data) == outputs && (data == model || !are_named(model) || !are_named(data))) {
    std::vector<std::int32_t> by_position(outputs);
    std::iota(by_position.begin(), by_position.end(), 0);
    return by_position;
  }
  return std::ranges::min(by_number) >= 0 && !are_named(model) ? by_number
                                                               : std::vector<std::int32_t>();
}

}  // namespace convoy
