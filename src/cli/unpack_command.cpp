#include <algorithm>
#include <set>

#include "base/in_order.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/image_options.h"
#include "data/dataset.h"
#include "data/renderer.h"
#include "image/codec.h"
#include "launch/cores.h"
#include "report/progress_line.h"

namespace convoy {
namespace {

// One harmless folder name for each class, no two alike.
std::vector<std::string> class_folders(const std::vector<std::string>& classes) {
  std::vector<std::string> folders;
  std::set<std::string> taken;
  for (const std::string& name : classes) {
    std::size_t length = std::min<std::size_t>(name.size(), 200);
    while (length < name.size() && length > 0 && (name[length] & 0xc0) == 0x80) {
      --length;
    }
    std::string folder = name.substr(0, length);
    std::ranges::replace_if(folder, [](unsigned char c) { return c == '/' || c < ' '; }, '_');
    if (folder.empty() || folder.starts_with('.')) {
      folder.insert(folder.begin(), '_');
    }
    while (!taken.insert(folder).second) {
      folder += fmt::format("-{}", folders.size());
    }
    folders.push_back(folder);
  }
  return folders;
}

class Unpacker {
 public:
  Unpacker(const Dataset& data, Path folder, const Options& options)
      : folder_(std::move(folder)), classes_(class_folders(data.classes())) {
    const bool crops = options.choice<int>("augment", {"none", "imagenet"}) == 1;
    if (crops || options.given("image-size")) {
      framings_ = Framings::of(
          data.image(), {.augmentation = crops ? Augmentation::imagenet : Augmentation::none},
          read_sizing(options));
    }
  }

  // Returns their lines for crops.csv.
  std::string write(const Split& split, std::int64_t first, std::int64_t end) const {
    Renderer renderer;
    std::string crops;
    split.scan(first, end, [&](std::int64_t sample, ByteSpan bytes) {
      split.check(sample, bytes);
      const Path folder = folder_ / split.name() / classes_[split.label(sample)];
      std::filesystem::create_directories(folder);
      const Bytes png = framings_ ? framed(*framings_, renderer, split, sample, bytes, crops)
                                  : encode_png(renderer.whole(split, sample, bytes));
      File::create(folder / fmt::format("{:08}.png", sample)).write(as_text(png));
    });
    return crops;
  }

 private:
  static Bytes framed(const Framings& framings, Renderer& renderer, const Split& split,
                      std::int64_t sample, ByteSpan bytes, std::string& crops) {
    const Framing& framing = split.name() == "train" ? framings.training : framings.evaluation;
    Image image{framing.image, Bytes(framing.image.elements())};
    const auto [region, reach, flip] =
        renderer.render(split, sample, bytes, framing, {.epoch = 1}, image.pixels.data());
    crops += fmt::format("{},{},{},{},{},{},{:d}\n", split.name(), sample, region.top, region.left,
                         region.height, region.width, flip);
    constexpr int kMirrored = 2;
    return encode_png((flip ? upright(image, kMirrored) : image).view());
  }

  Path folder_;
  std::vector<std::string> classes_;
  std::optional<Framings> framings_;
};

void unpack(const Options& options) {
  constexpr std::int64_t kTask = 32;
  const Dataset data(options.positional(0), Dataset::Splits::all);
  const Path folder = options.positional(1);
  const Unpacker unpacker(data, folder, options);
  for (const std::string name : {"train", "val", "test", "crops.csv"}) {
    if (std::filesystem::exists(folder / name)) {
      throw InputError("{} exists already; unpack into a new folder", (folder / name).string());
    }
  }
  make_writable_folder(folder, "choose another folder");
  ProgressLine progress;
  std::string crops;
  std::int64_t images = 0;
  InOrder<std::string> tasks(count_cpus(), [&](const std::string& lines) { crops += lines; });
  for (const Split& split : data.splits()) {
    for (std::int64_t first = 0; first < split.size(); first += kTask) {
      tasks.add([&, first] {
        return unpacker.write(split, first, std::min(first + kTask, split.size()));
      });
      progress.show(split.name().c_str(), first, split.size());
    }
    images += split.size();
  }
  tasks.finish();
  progress.erase();
  if (!crops.empty()) {
    write_file(folder / "crops.csv", "split,index,top,left,height,width,flip\n" + crops);
  }
  fmt::print("{} now holds {} images\n", folder.string(), with_commas(images));
}

}  // namespace

Command unpack_command() {
  return {{.name = "unpack",
           .summary = "Write shards out as FOLDER/<split>/<class>/<index>.png",
           .example = "convoy unpack data/fashion-mnist fashion-images",
           .positionals = {"DIR", "FOLDER"},
           .groups = {{"Preview",
                       {{"augment", ValueKind::text, "NAME",
                         "none, or imagenet as in the first epoch of seed 0", "none"},
                        {"image-size", ValueKind::number, "N",
                         "resize and crop to N x N, as `train` would"}}}}},
          on_rank_0(unpack)};
}

}  // namespace convoy
