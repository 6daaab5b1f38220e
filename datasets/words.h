// What the words in a file's name say.
#pragma once

#include <optional>

#include "data/pack/source.h"

namespace convoy {

// Lower case, and cut at anything but a letter or digit.
std::vector<std::string> words_of(const std::string& path);

// The split that a path's last telling word names: train_set, t10k-images, Validation/a.tar.
std::optional<SplitName> split_in(const std::string& path);

}  // namespace convoy
