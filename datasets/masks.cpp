#include "datasets/masks.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "datasets/painted_masks.h"

namespace convoy {
namespace {

constexpr std::string_view kMaskEndings[] = {"mask",  "segmentation", "seg",        "gt",
                                             "label", "trimap",       "superpixels"};

// "scan 3" for "scan 3_mask_1"; empty if it has no such word.
std::string_view before_mask_word(std::string_view stem) {
  stem = stem.substr(0, stem.find_last_not_of("0123456789_-") + 1);
  const std::size_t gap = stem.find_last_of("_-. ");
  const bool says_mask =
      gap != std::string_view::npos &&
      std::ranges::count(kMaskEndings, lower_case(std::string(stem.substr(gap + 1)))) > 0;
  return says_mask ? stem.substr(0, gap) : std::string_view();
}

// "mask" may be a class of faces, unless it has a twin that is called "images" or "train".
bool holds_masks(const std::string& folder, const std::set<std::string>& all) {
  for (std::string path = folder; !path.empty(); path = folder_of(path)) {
    const std::string name = base_name(path);
    if (has_word(name, {"segmentation", "segmentations", "trimaps"})) {
      return true;
    }
    if (!has_word(name, {"mask", "masks"}) &&
        !is_among(name, {"groundtruth", "gt", "labels", "annotations"})) {
      continue;
    }
    const std::string prefix = below(folder_of(path), "");
    for (auto at = all.lower_bound(prefix); at != all.end() && at->starts_with(prefix); ++at) {
      const std::string twin =
          at->substr(prefix.size(), at->find('/', prefix.size()) - prefix.size());
      if (only_says_images(twin) || plain_split(twin) ||
          (twin.empty() && is_among(name, {"masks"}))) {
        return true;
      }
    }
  }
  return false;
}

std::vector<bool> find_named_masks(std::span<const std::string> images) {
  std::set<std::string> folders;
  for_each_folder(
      images, [&](const std::string& folder, auto, auto) { folders.insert(below(folder, "")); });
  enum class Sign : std::uint8_t { none, name, folder };
  std::vector<Sign> signs(images.size());
  for_each_folder(images, [&](const std::string& folder, std::size_t first, std::size_t end) {
    for (const bool all = holds_masks(folder, folders); first < end; ++first) {
      signs[first] = all                                                ? Sign::folder
                     : before_mask_word(stem_of(images[first])).empty() ? Sign::none
                                                                        : Sign::name;
    }
  });
  if (std::ranges::count(signs, Sign::none) == std::ssize(signs)) {
    return std::vector<bool>(images.size());
  }
  std::unordered_set<std::string_view> stems;
  std::unordered_set<std::string_view> paths;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (signs[i] == Sign::none) {
      stems.insert(stem_of(images[i]));
      paths.insert(without_picture_extension(images[i]));
    }
  }
  // In a folder of masks, one whose picture is gone is a mask all the same.
  std::vector<bool> is_mask(images.size());
  for_each_folder(images, [&](const std::string& folder, std::size_t first, std::size_t end) {
    std::size_t twins = 0;
    for (std::size_t i = first; i < end; ++i) {
      const std::string_view stem = stem_of(images[i]);
      const std::string bare(before_mask_word(stem));
      is_mask[i] = signs[i] == Sign::name && paths.contains(below(folder, bare));
      twins += signs[i] == Sign::folder && (stems.contains(stem) || stems.contains(bare)) ? 1 : 0;
    }
    for (std::size_t i = first; i < end && 2 * twins > end - first; ++i) {
      is_mask[i] = true;
    }
  });
  return is_mask;
}

}  // namespace

std::vector<std::string> take_masks(const Tree& tree, std::vector<std::string>& images) {
  std::vector<bool> is_mask = find_named_masks(images);
  find_painted_masks(tree, images, is_mask);
  std::vector<std::string> pictures;
  std::vector<std::string> masks;
  for (std::size_t i = 0; i < images.size(); ++i) {
    (is_mask[i] ? masks : pictures).push_back(std::move(images[i]));
  }
  images = std::move(pictures);
  return masks;
}

}  // namespace convoy
