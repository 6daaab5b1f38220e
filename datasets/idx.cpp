#include "datasets/idx.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "data/shard.h"
#include "datasets/idx_file.h"

namespace convoy {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestFolder = 3;  // torchvision's is ROOT/FashionMNIST/raw
constexpr std::size_t kBlockBytes = std::size_t{1} << 20;

struct SplitFiles {
  Path images;
  Path labels;
};

std::vector<Path> files_below(const Path& folder) {
  if (!fs::is_directory(folder)) {
    throw InputError("{} {}; give the folder that holds the IDX files of images and labels",
                     folder.string(), fs::exists(folder) ? "is not a folder" : "does not exist");
  }
  std::vector<Path> files;
  const auto options = fs::directory_options::follow_directory_symlink |
                       fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(folder, options), end; entry != end; ++entry) {
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || entry.depth() >= kDeepestFolder) {
      entry.disable_recursion_pending();
    }
    if (std::error_code ignored; !hidden && entry->is_regular_file(ignored)) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

// The split that a file's name or else its folders' names give.
std::string split_of(const Path& relative) {
  const std::map<std::string, std::string> known = {
      {"train", "train"},  {"training", "train"}, {"t10k", "test"}, {"test", "test"},
      {"testing", "test"}, {"val", "val"},        {"valid", "val"}, {"validation", "val"}};
  const std::vector<std::string> words = split(lower_case(relative.string()), "/-_. ");
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    if (const auto found = known.find(*word); found != known.end()) {
      return found->second;
    }
  }
  return "train";
}

// Calls use(block) over the whole array, so that memory follows the file and not its header.
template <class Use>
void for_each_block(IdxFile& file, Use use) {
  std::uint64_t remaining = 1;
  for (const std::uint32_t extent : file.dims()) {
    remaining *= extent;
  }
  for (std::vector<std::uint8_t> block; remaining > 0; remaining -= block.size()) {
    block.resize(std::min<std::uint64_t>(remaining, kBlockBytes));
    file.read(block);
    use(block);
  }
}

// torchvision keeps each file both gzipped and plain.
bool same_array(const Path& a, const Path& b) {
  IdxFile first(a);
  IdxFile second(b);
  bool same = first.dims() == second.dims();
  if (same) {
    for_each_block(first, [&](const std::vector<std::uint8_t>& block) {
      std::vector<std::uint8_t> other(block.size());
      second.read(other);
      same = same && block == other;
    });
  }
  return same;
}

// A file that is named as IDX but is none must not be passed over: a split would go missing.
void refuse_if_misnamed(const Path& path, IdxFile::Content content) {
  const std::string name = path.filename().string();
  if (content == IdxFile::Content::idx_other_type) {
    throw InputError("{} is IDX, but not of unsigned bytes; convert it to uint8", path.string());
  }
  if (name.ends_with("ubyte") || name.ends_with("ubyte.gz")) {
    throw InputError("{} is {}; download it again", path.string(),
                     content == IdxFile::Content::web_page ? "a web page, not data"
                                                           : "empty or not an IDX file");
  }
}

std::map<std::string, SplitFiles> find_splits(const Path& folder) {
  std::map<std::string, SplitFiles> splits;
  for (const Path& path : files_below(folder)) {
    const IdxFile file(path);
    if (file.content() != IdxFile::Content::idx_bytes) {
      refuse_if_misnamed(path, file.content());
      continue;
    }
    const std::string name = split_of(path.lexically_relative(folder));
    const bool is_labels = file.dims().size() == 1;
    Path& known = is_labels ? splits[name].labels : splits[name].images;
    if (known.empty()) {
      known = path;
    } else if (!same_array(known, path)) {
      throw InputError("both {} and {} could be the {} {}; give a folder that holds one dataset",
                       known.string(), path.string(), name, is_labels ? "labels" : "images");
    }
  }
  if (!splits.contains("train")) {
    throw InputError(
        "found no IDX training files in {}; `convoy pack` reads MNIST and Fashion-MNIST, from "
        "files such as train-images-idx3-ubyte.gz and train-labels-idx1-ubyte.gz",
        folder.string());
  }
  return splits;
}

Shape image_shape(const Path& path, const std::vector<std::uint32_t>& dims) {
  const std::uint32_t channels = dims.size() == 4 ? dims[3] : 1;
  if (dims.size() < 3 || !is_supported_image(dims[1], dims[2], channels)) {
    throw InputError(
        "{} is not N x H x W (x C) with sides up to {} and up to {} channels; reshape it",
        path.string(), kLargestSide, kMostChannels);
  }
  return {1, static_cast<int>(dims[1]), static_cast<int>(dims[2]), static_cast<int>(channels)};
}

void add_split(Source& source, const std::string& name, const SplitFiles& files) {
  if (files.images.empty() || files.labels.empty()) {
    throw InputError("{} has no IDX file of {} to go with it; put that in the same folder",
                     (files.images.empty() ? files.labels : files.images).string(),
                     files.images.empty() ? "images" : "labels");
  }
  const std::vector<std::uint32_t> dims = IdxFile(files.images).dims();
  const Shape image = image_shape(files.images, dims);
  if (!source.splits.empty() && image != source.image) {
    throw InputError(
        "the images in {} have another size than the training images; give a folder "
        "that holds one dataset",
        files.images.string());
  }
  IdxFile labels(files.labels);
  if (labels.dims()[0] != dims[0] || dims[0] == 0) {
    throw InputError("{} has {} images and {} has {} labels; give a matching, non-empty pair",
                     files.images.string(), dims[0], files.labels.string(), labels.dims()[0]);
  }
  SourceSplit split{.name = name, .open_pixels = [path = files.images]() -> PixelReader {
                      return [file = IdxFile(path)](auto pixels) mutable { file.read(pixels); };
                    }};
  for_each_block(labels, [&](const std::vector<std::uint8_t>& block) {
    split.labels.insert(split.labels.end(), block.begin(), block.end());
  });
  while (std::ssize(source.classes) <= std::ranges::max(split.labels)) {
    source.classes.push_back(std::to_string(source.classes.size()));
  }
  source.image = image;
  source.splits.push_back(std::move(split));
}

}  // namespace

Source import_idx(const Path& folder) {
  const std::map<std::string, SplitFiles> splits = find_splits(folder);
  Source source;
  for (const std::string name : {"train", "val", "test"}) {
    if (const auto found = splits.find(name); found != splits.end()) {
      add_split(source, name == "test" && !splits.contains("val") ? "val" : name, found->second);
    }
  }
  return source;
}

}  // namespace convoy
