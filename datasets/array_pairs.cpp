#include "datasets/array_pairs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

// The arrays of one file or folder, or of one group in a file, that belong to one split.
using ArraySets = std::map<std::tuple<std::string, std::string, SplitName>, std::vector<UserArray>>;

bool has_word(const std::string& name, std::initializer_list<std::string_view> wanted) {
  return std::ranges::any_of(words_of(base_name(name)), [&](const std::string& word) {
    return std::ranges::count(wanted, word) > 0;
  });
}

bool is_named_as_labels(const std::string& name) {
  return has_word(name, {"y", "label", "labels", "target", "targets", "ans"});
}

bool is_class_list(const UserArray& array) {
  const bool named =
      has_word(array.name, {"classes", "categories"}) ||
      (has_word(array.name, {"class", "label", "target"}) && has_word(array.name, {"names"}));
  return named && array.kind == UserArray::Kind::strings && array.dims.size() == 1;
}

// A key stands for an array of each split: `fine` for y_train_fine and y_test_fine.
bool answers_to(const UserArray& array, const std::string& key) {
  const std::vector<std::string> own = words_of(array.name);
  return std::ranges::all_of(words_of(key), [&](const std::string& word) {
    return split_in(word) || std::ranges::count(own, word) > 0;
  });
}

ArraySets collect_arrays(const Findings& found, std::vector<std::string>& classes) {
  ArraySets sets;
  const auto add = [&](const std::string& holder, const std::string& path, UserArray array) {
    if (is_class_list(array)) {
      classes = array.read_strings();
    } else if (array.kind != UserArray::Kind::other && !array.dims.empty()) {
      const SplitName split = split_in(below(path, array.name)).value_or(SplitName::train);
      sets[{holder, folder_of(array.name), split}].push_back(std::move(array));
    }
  };
  for (const std::string& path : found.survey.files(FileKind::hdf5)) {
    for (UserArray& array : open_hdf5_arrays(found.tree.blob(path), found.options.scratch)) {
      add(path, path, std::move(array));
    }
  }
  const auto stem = [](const std::string& name) { return name.substr(0, name.rfind(".npy")); };
  for (const std::string& path : found.survey.files(FileKind::npz)) {
    for (const Member& member : read_archive(found.tree.blob(path), found.options)) {
      add(path, path, open_npy(member.blob, stem(member.path)));
    }
  }
  for (const std::string& path : found.survey.files(FileKind::npy)) {
    add(folder_of(path), folder_of(path), open_npy(found.tree.blob(path), stem(base_name(path))));
  }
  // Images and labels may each have a file, or a group, to themselves.
  ArraySets joined;
  for (auto& [place, arrays] : sets) {
    const auto& [holder, group, split] = place;
    std::vector<UserArray>& own =
        joined[arrays.size() > 1 ? place : std::tuple(folder_of(holder), std::string(), split)];
    std::ranges::move(arrays, std::back_inserter(own));
  }
  return joined;
}

template <class Fits, class Named>
UserArray choose_array(const std::vector<UserArray>& arrays, Fits fits, Named is_named,
                       const std::string& key, const std::string& role, const std::string& where) {
  std::vector<UserArray> candidates;
  std::ranges::copy_if(arrays, std::back_inserter(candidates), [&](const UserArray& array) {
    return fits(array) && answers_to(array, key);
  });
  const auto narrow = [&](auto keep) {
    if (std::ranges::any_of(candidates, keep, &UserArray::name)) {
      std::erase_if(candidates, [&](const UserArray& array) { return !keep(array.name); });
    }
  };
  narrow([&](const std::string& name) { return base_name(name) == key; });
  narrow(is_named);
  // An array called `ids` or `weights` is no label just for being the only list.
  const auto misnamed = [&](const UserArray& array) {
    return key.empty() && !is_named(array.name) &&
           has_word(array.name, {"id", "ids", "index", "weights", "filenames", "names", "paths"});
  };
  if (candidates.size() != 1 || misnamed(candidates.front())) {
    std::vector<std::string> shapes;
    shapes.reserve(arrays.size());
    for (const UserArray& array : arrays) {
      shapes.push_back(fmt::format("{} ({})", printable(array.name), fmt::join(array.dims, "x")));
    }
    throw InputError(
        "cannot tell which array of {} holds the {}s, among {}; name it with --{}-key{}", where,
        role, join(shapes, ", "), role, role == "label" ? ". It needs a row for each image" : "");
  }
  return candidates.front();
}

}  // namespace

bool is_named_as_images(const std::string& array) {
  return has_word(array,
                  {"x", "image", "images", "img", "imgs", "data", "features", "inputs", "pixels"});
}

ArrayPairs find_array_pairs(const Findings& found) {
  const ImportOptions& options = found.options;
  ArrayPairs result;
  for (const auto& [place, arrays] : collect_arrays(found, result.classes)) {
    const auto could_be_images = [&](const UserArray& array) {
      return array.kind != UserArray::Kind::strings &&
             (array.dims.size() > 2 ||
              (array.dims.size() == 2 &&
               (!options.image_key.empty() || is_named_as_images(array.name)) &&
               !is_named_as_labels(array.name)));
    };
    // Means, deviations and the like have no list beside them.
    if (std::ranges::none_of(arrays, could_be_images) ||
        (arrays.size() == 1 && has_word(arrays[0].name, {"mean", "std"}))) {
      continue;
    }
    ArrayPair pair{found.tree.name(std::get<0>(place)), std::get<2>(place)};
    pair.images = choose_array(arrays, could_be_images, is_named_as_images, options.image_key,
                               "image", pair.file);
    const auto could_be_labels = [&](const UserArray& array) {
      return array.dims.size() <= 2 && array.dims[0] == pair.images.dims[0] &&
             (array.name != pair.images.name || array.dims != pair.images.dims);
    };
    pair.labels = choose_array(arrays, could_be_labels, is_named_as_labels, options.label_key,
                               "label", pair.file);
    result.pairs.push_back(std::move(pair));
  }
  if (result.pairs.empty()) {
    throw InputError(
        "{} has no array of numbers that could be images; save them as N x H x W x C, or "
        "name one with --image-key",
        found.tree.name());
  }
  return result;
}

}  // namespace convoy
