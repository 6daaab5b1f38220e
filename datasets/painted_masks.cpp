#include "datasets/painted_masks.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "data/image/codec.h"
#include "data/shards/shard.h"
#include "datasets/tables/table.h"

namespace convoy {
namespace {

constexpr std::size_t kMostKinds = 32;  // that are looked at
constexpr std::size_t kLooks = 3;       // at each
constexpr std::size_t kMaskColours = 32;

// At most a few times kMaskColours; 0 if the file cannot be decoded.
std::size_t count_colours(const Blob& file) try {
  const Bytes bytes = file.read_all(kLargestRecord);
  Image buffer;
  const ImageView view = decode_image(bytes, {}, buffer).view;
  std::set<std::string_view> colours;
  for (int y = 0; y < view.shape.h && colours.size() <= 4 * kMaskColours; ++y) {
    for (int x = 0; x < view.shape.w; ++x) {
      colours.emplace(view.at<char>(y, x), view.pixel_bytes());
    }
  }
  return colours.size();
} catch (const InputError&) {
  return 0;
}

// " GT" for "trout GT" beside "trout".
std::string ending_of_folder(const std::string& folder, const std::set<std::string>& all) {
  const std::size_t gap = folder.find_last_of("_- /");
  return gap != std::string::npos && folder[gap] != '/' && all.contains(folder.substr(0, gap))
             ? folder.substr(gap)
             : "";
}

}  // namespace

void find_painted_masks(const Tree& tree, std::span<const std::string> images,
                        std::vector<bool>& is_mask) {
  const auto is_lossless = [](const std::string& path) {
    const std::string ending = lower_case(path.substr(path.rfind('.') + 1));
    return ending != "jpg" && ending != "jpeg" && ending != "npy";
  };
  if (std::ranges::none_of(images, is_lossless)) {
    return;
  }
  std::set<std::string> folders;
  for_each_folder(images, [&](const std::string& folder, auto, auto) { folders.insert(folder); });
  std::unordered_multimap<std::string_view, std::size_t> by_stem(images.size());
  for (std::size_t i = 0; i < images.size(); ++i) {
    by_stem.emplace(stem_of(images[i]), i);
  }
  // The stem of the picture that it would belong to.
  const auto bare = [&](std::size_t image) {
    const std::string_view stem = stem_of(images[image]);
    const std::size_t gap = stem.find_last_of("_-. ");
    const bool has_ending = gap < stem.size() - 1 && std::isalpha(stem[gap + 1] & 0x7f) != 0;
    return has_ending && by_stem.contains(stem.substr(0, gap)) ? stem.substr(0, gap) : stem;
  };
  std::map<std::string, std::vector<std::size_t>> kinds;
  for_each_folder(images, [&](const std::string& folder, std::size_t first, std::size_t end) {
    for (const std::string ending = ending_of_folder(folder, folders); first < end; ++first) {
      const std::size_t start = images[first].rfind('/') + 1 + bare(first).size();
      if (!is_mask[first]) {
        kinds[ending + "/" + images[first].substr(start)].push_back(first);
      }
    }
  });
  std::size_t looked = 0;
  for (const auto& [name, kind] : kinds) {
    const auto is_painted = [&, &own = kind](std::size_t place) {
      const auto [first, end] = by_stem.equal_range(bare(own[place]));
      const auto picture = std::find_if(first, end, [&](const auto& entry) {
        return !is_mask[entry.second] && !std::ranges::binary_search(own, entry.second);
      });
      const std::size_t colours = picture == end ? 0 : count_colours(tree.blob(images[own[place]]));
      return colours > 0 && colours <= kMaskColours &&
             count_colours(tree.blob(images[picture->second])) >
                 (colours <= 2 ? colours : 4 * colours);
    };
    if (kinds.size() > 1 && kind.size() >= kLooks && is_lossless(name) && ++looked <= kMostKinds &&
        std::ranges::all_of(spread_rows(kind.size(), kLooks), is_painted)) {
      std::ranges::for_each(kind, [&](std::size_t image) { is_mask[image] = true; });
    }
  }
}

}  // namespace convoy
