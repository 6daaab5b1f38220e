// What the config files of timm and transformers say about the weights beside them.
#pragma once

#include "run/weights/model_card.h"

namespace convoy {

struct ForeignConfig {
  std::string architecture;  // under Convoy's name if it has that one; empty if it is not said
  std::string departure;     // a field by which it computes something else than that, if any
  std::optional<int> classes;
  int label_offset = 0;  // so many first rows of the classifier are no classes
  std::map<int, std::string> labels;
  std::string labels_field;
  ModelCard card = ModelCard::imagenet(3);  // with the preprocessing alone

  // Either text may be empty, or some other program's. Throws Damage, which names the field.
  static ForeignConfig parse(const std::string& config, const std::string& preprocessor);

  // A name for each of the classifier's `outputs`, or none. Throws Damage if they do not fit.
  std::vector<std::string> class_names(int outputs) const;
};

}  // namespace convoy
