// Which of a model's outputs stands for each class of a dataset.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace convoy {

// `model` is empty for weights that record no classes. The match is by name; by position where one
// side has no names and both have as many classes; or by number where the model has no names and
// the data's are numbers. Empty if none of these holds.
std::vector<std::int32_t> match_classes(const std::vector<std::string>& data,
                                        const std::vector<std::string>& model, int outputs);

}  // namespace convoy
