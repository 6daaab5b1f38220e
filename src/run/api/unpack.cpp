#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/in_order.h"
#include "base/privacy.h"
#include "base/text.h"
#include "data/image/codec.h"
#include "data/shards/dataset.h"
#include "data/shards/renderer.h"
#include "data/shards/sampler.h"
#include "datasets/tree.h"
#include "run/api/device_view.h"
#include "run/api/pack.h"
#include "run/launch/cores.h"
#include "run/train/evaluation.h"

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

// A PNG where that can hold it, and otherwise a TIFF. Returns its name.
std::string write_image(const Path& folder, std::int64_t sample, const ImageView& image) {
  const bool is_png =
      (image.type == DType::u8 || image.type == DType::u16) && is_grey_or_rgb(image.shape.c);
  std::string name = fmt::format("{:08}.{}", sample, is_png ? "png" : "tif");
  File::create(folder / name).write(as_text(is_png ? encode_png(image) : encode_tiff(image)));
  return name;
}

// Of some samples.
struct Lines {
  std::string crops;
  std::string targets;
};

class Unpacker {
 public:
  Unpacker(const Dataset& data, const UnpackSpec& spec)
      : folder_(spec.folder),
        classes_(class_folders(data.classes())),
        first_epoch_(
            Sampler::training(1, {}, {.augmentation = spec.augmentation.parts()}, 1).cursor(0)) {
    const auto asks = [](const OptionGroup& group) {
      return std::ranges::any_of(group.options(), [](const OptionBase* option) {
        return option->text() != option->info().fallback;
      });
    };
    if (asks(spec.augmentation) || asks(spec.resizing)) {
      transforms_ = spec.resizing.transforms(data.header(), spec.augmentation.parts(),
                                             spec.augmentation.is_for_imagenet());
    }
  }

  Lines write(const Split& split, std::int64_t first, std::int64_t end) const {
    const bool by_class = split.header().task == Task::classes;
    Renderer renderer;
    Lines lines;
    std::vector<float> row;
    Bytes buffer;
    split.scan(first, end, buffer, [&](const StoredSample& stored) {
      split.check(stored);
      const auto& [sample, label, bytes, is_sound] = stored;
      const Path folder = folder_ / split.name() / (by_class ? classes_[label] : "");
      std::filesystem::create_directories(folder);
      const std::string name = write_image(
          folder, sample,
          transforms_
              ? transformed(*transforms_, renderer, split, sample, bytes, lines.crops).view()
              : renderer.whole(split, sample, bytes));
      if (!by_class) {
        lines.targets += fmt::format("{0}/{1},{0},{2}\n", split.name(), name,
                                     fmt::join(truth_of(split, sample, row).targets, ","));
      }
    });
    return lines;
  }

 private:
  Image transformed(const Transforms& transforms, Renderer& renderer, const Split& split,
                    std::int64_t sample, ByteSpan bytes, std::string& crops) const {
    const bool trains = split.name() == "train";
    const Transform& transform = trains ? transforms.training : transforms.evaluation;
    Image image{transform.image, Bytes(transform.bytes()), transform.output()};
    const Region region =
        renderer.render(split, sample, bytes, transform, {0, 1, sample}, image.pixels.data())
            .region;
    const Pick pick = kernels::pick_for(trains ? first_epoch_ : Cursor(), sample, 0);
    crops += fmt::format("{},{},{},{},{},{},{}\n", split.name(), sample, region.top, region.left,
                         region.height, region.width, pick.flip);
    return converted(as_on_device(image, pick).view(), {}, transform.stored, transform.range);
  }

  Path folder_;
  std::vector<std::string> classes_;
  Cursor first_epoch_;
  std::optional<Transforms> transforms_;
};

}  // namespace

std::int64_t unpack(const UnpackSpec& spec, Logger& logger) {
  constexpr std::int64_t kTask = 32;
  const Dataset data(spec.shards, Dataset::Splits::all);
  const Path& folder = spec.folder;
  const Unpacker unpacker(data, spec);
  for (const std::string name : {"train", "val", "test", "crops.csv", "labels.csv"}) {
    require_live_link(folder / name);
    if (path_exists(folder / name) &&
        (name != "labels.csv" || data.header().task != Task::classes)) {
      throw InputError("{} exists already; unpack into a new folder", (folder / name).string());
    }
  }
  Audience audience(folder);
  for (const Path& shard : data.files()) {
    audience.narrow_to(shard);
  }
  const PrivateWriting privately(audience);
  make_writable_folder(folder, "choose another folder");
  const ScopedProgress progress(logger);
  std::string crops;
  std::string targets;
  std::int64_t images = 0;
  InOrder<Lines> tasks(count_cpus(), [&](const Lines& lines) {
    crops += lines.crops;
    targets += lines.targets;
  });
  for (const Split& split : data.splits()) {
    for (std::int64_t first = 0; first < split.size(); first += kTask) {
      tasks.add([&, first] {
        return unpacker.write(split, first, std::min(first + kTask, split.size()));
      });
      progress.show(split.name(), first, split.size());
    }
    images += split.size();
  }
  tasks.finish();
  if (data.val_is_test()) {
    write_file(folder / "val" / kTestMark, "These images are the source's test split.\n");
  }
  if (!crops.empty()) {
    write_file(folder / "crops.csv", "split,index,top,left,height,width,flip\n" + crops);
  }
  if (!targets.empty()) {
    std::vector<std::string> names;
    std::ranges::transform(data.classes(), std::back_inserter(names), csv_cell);
    write_file(folder / "labels.csv", fmt::format("path,split,{}\n{}", join(names, ","), targets));
  }
  return images;
}

}  // namespace convoy
