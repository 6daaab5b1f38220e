#include "datasets/array_pairs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace convoy {
namespace {

// The arrays of one file or folder, or of one group in a file, that belong to one split.
using ArrayHome = std::tuple<std::string, std::string, Side, std::string>;  // and the split's word
using ArraySets = std::map<ArrayHome, std::vector<UserArray>>;

bool is_called(const std::string& name, Words wanted) { return has_word(base_name(name), wanted); }

bool is_named_as_labels(const std::string& name) {
  return is_called(name, {"y", "label", "labels", "target", "targets", "ans"});
}

bool is_class_list(const UserArray& array) {
  const bool named =
      is_called(array.name, {"classes", "categories"}) ||
      (is_called(array.name, {"class", "label", "target"}) && is_called(array.name, {"names"}));
  return named && array.kind == UserArray::Kind::strings && array.dims.size() == 1;
}

// A key stands for an array of each split: `fine` for y_train_fine and y_test_fine.
bool answers_to(const UserArray& array, const std::string& key) {
  const std::vector<std::string> own = words_of(array.name);
  return std::ranges::all_of(words_of(key), [&](const std::string& word) {
    return split_in(word) || std::ranges::count(own, word) > 0;
  });
}

ArraySets collect_arrays(const Findings& found, Source& source) {
  const ImportOptions& options = found.options;
  ArraySets sets;
  std::vector<std::string> stacks;  // the paths of those that are surely images
  const auto add = [&](const std::string& holder, const std::string& path, UserArray array) {
    const std::string whole = below(path, array.name);
    const auto pattern = std::ranges::find_if(
        options.ignore, [&](const std::string& own) { return matches_any({&own, 1}, array.name); });
    if (pattern != options.ignore.end()) {
      source.used.insert("ignore " + *pattern);
    } else if (is_class_list(array)) {
      source.classes = array.read_strings();
    } else if (array.kind != UserArray::Kind::other && !array.dims.empty()) {
      if (array.dims.size() > 2 && is_named_as_images(array.name) &&
          !is_called(array.name, {"mean", "std"})) {
        stacks.push_back(whole);
      }
      const Side side = heads_splits(base_name(array.name))
                            ? side_of(split_in(path))
                            : sides_of_parts({&whole, 1}, options, source).front();
      std::vector<std::string> named = words_of(whole);
      std::erase_if(named,
                    [&](const std::string& word) { return !options.split_names.contains(word); });
      sets[{holder, folder_of(array.name), side == Side::unsaid ? Side::train : side,
            join(named, " ")}]
          .push_back(std::move(array));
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
  sides_of_parts(stacks, options, source);
  // Images and labels may each have a file, or a group, to themselves.
  ArraySets joined;
  for (auto& [place, arrays] : sets) {
    const auto& [holder, group, side, word] = place;
    std::vector<UserArray>& own =
        joined[arrays.size() > 1 ? place : ArrayHome(folder_of(holder), "", side, word)];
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
           is_called(array.name, {"id", "ids", "index", "weights", "filenames", "names", "paths"});
  };
  if (candidates.size() != 1 || misnamed(candidates.front())) {
    std::vector<std::string> shapes;
    shapes.reserve(arrays.size());
    for (const UserArray& array : arrays) {
      shapes.push_back(fmt::format("{} ({})", printable(array.name), fmt::join(array.dims, "x")));
    }
    std::vector<Choice> choices;
    choices.reserve(candidates.size());
    for (const UserArray& array : candidates) {
      choices.push_back(
          {fmt::format("those are the {}s", role), {{role + "-key", base_name(array.name)}}});
    }
    throw Ambiguity(
        choices, "cannot tell which array of {} holds the {}s, among {}; name it with --{}-key{}",
        where, role, join(shapes, ", "), role,
        role == "label" ? ". It needs a row for each image" : "");
  }
  return candidates.front();
}

// An array such as test_idx may pick a split from the one stack of images.
void require_no_lost_split(const ArraySets& sets, std::span<const ArrayPair> pairs,
                           const Tree& tree) {
  const bool has_splits = std::ranges::any_of(
      pairs, [](const ArrayPair& pair) { return pair.side != Side::train || pair.splits; });
  for (const auto& [home, arrays] : sets) {
    const Side side = std::get<Side>(home);
    if (!has_splits && (side == Side::val || side == Side::test) &&
        arrays.front().dims.size() == 1 && arrays.size() == 1) {
      const std::string& name = arrays.front().name;
      throw Ambiguity({{"train on all images", {{"ignore", pattern_for(name)}}}},
                      "{} in {} speaks of a split that has no images of its own; save each split's "
                      "images and labels as arrays",
                      printable(name), tree.name());
    }
  }
}

}  // namespace

bool is_named_as_images(const std::string& array) {
  return is_called(array,
                   {"x", "image", "images", "img", "imgs", "data", "features", "inputs", "pixels"});
}

std::vector<ArrayPair> find_array_pairs(const Findings& found, Source& source) {
  const ImportOptions& options = found.options;
  const ArraySets sets = collect_arrays(found, source);
  std::vector<ArrayPair> pairs;
  std::vector<std::string> spare;
  for (const auto& [home, arrays] : sets) {
    const auto could_be_images = [&](const UserArray& array) {
      const bool is_labels =
          is_named_as_labels(array.name) && (array.dims.size() == 2 || array.row_elements() == 1);
      return array.kind != UserArray::Kind::strings && !is_labels &&
             (array.dims.size() > 2 ||
              (array.dims.size() == 2 &&
               (!options.image_key.empty() || is_named_as_images(array.name))));
    };
    ArrayPair pair{found.tree.name(std::get<0>(home)), std::get<Side>(home)};
    // Means, deviations and the like have no list beside them, and test images may have none.
    const bool is_used = std::ranges::any_of(arrays, could_be_images) && pair.side != Side::none &&
                         !(arrays.size() == 1 &&
                           (pair.side == Side::test || is_called(arrays[0].name, {"mean", "std"})));
    if (is_used) {
      pair.images = choose_array(arrays, could_be_images, is_named_as_images, options.image_key,
                                 "image", pair.file);
    }
    const auto has_a_row_each = [&](const UserArray& array) {
      return is_used && array.dims[0] == pair.images.dims[0] &&
             (array.dims.size() <= 2 || array.row_elements() == 1) &&
             (array.name != pair.images.name || array.dims != pair.images.dims);
    };
    const auto holds_splits = [&](const UserArray& array) {
      return has_a_row_each(array) &&
             (heads_splits(base_name(array.name)) || array.name == options.split_key);
    };
    if (const auto splits = std::ranges::find_if(arrays, holds_splits); splits != arrays.end()) {
      source.used.insert("split-key");
      pair.splits = options.split_key == "none" ? std::nullopt : std::optional(*splits);
    }
    const auto holds_groups = [&](const UserArray& array) {
      return has_a_row_each(array) && !options.group_key.empty() &&
             answers_to(array, options.group_key);
    };
    if (is_used && !options.group_key.empty() &&
        (pair.side == Side::train || std::ranges::any_of(arrays, holds_groups))) {
      pair.groups = choose_array(
          arrays, has_a_row_each, [](const std::string&) { return true; }, options.group_key,
          "group", pair.file);
      source.used.insert("group-key");
    }
    if (is_used) {
      const auto could_be_labels = [&](const UserArray& array) {
        return has_a_row_each(array) && !holds_splits(array) && !holds_groups(array);
      };
      pair.labels = choose_array(arrays, could_be_labels, is_named_as_labels, options.label_key,
                                 "label", pair.file);
      pairs.push_back(pair);
    }
    for (const UserArray& array : arrays) {
      if (array.name != pair.images.name && array.name != pair.labels.name &&
          !holds_splits(array) && !holds_groups(array)) {
        spare.push_back(printable(array.name));
      }
    }
  }
  if (pairs.empty()) {
    throw InputError(
        "{} has no array of numbers that could be images; save them as N x H x W x C, or "
        "name one with --image-key",
        found.tree.name());
  }
  require_no_lost_split(sets, pairs, found.tree);
  if (const std::size_t count = spare.size(); count > 0) {
    spare.resize(std::min<std::size_t>(count, 5));
    source.left_out.push_back(
        fmt::format("{} other array(s), such as {}", count, join(spare, ", ")));
  }
  return pairs;
}

}  // namespace convoy
