#include "base/text.h"
#include "cli/class_list.h"
#include "cli/commands.h"
#include "cli/packing.h"
#include "launch/cores.h"

namespace convoy {
namespace {

PackOptions read_pack_options(const Options& options) {
  PackOptions pack{.shard_bytes = options.integer("shard-mb", 1, 1 << 16) << 20,
                   .short_side = options.integer_or("short-side", 1, kLargestSide, 0),
                   .store = options.choice<Store>("store", {"auto", "raw", "jpeg"}),
                   .quality = static_cast<int>(options.integer("quality", 1, 100)),
                   .apply_exif = options.choice<int>("exif", {"ignore", "apply"}) == 1,
                   .val_fraction = options.number("val-fraction", kBelowOne),
                   .skip_bad = options.flag("skip-bad"),
                   .first_label = options.integer("first-label", -kMostClasses, 1'000'000'000'000),
                   .threads = options.integer_or("threads", 1, 1024, count_cpus())};
  if (options.given("channels")) {
    pack.channels = options.choice<int>("channels", {"1", "3"}) == 0 ? 1 : 3;
  }
  if (options.given("classes")) {
    pack.classes = read_class_list(options.text("classes"));
  }
  return pack;
}

ImportOptions read_import_options(const Options& options) {
  ImportOptions import{
      .format = options.choice<SourceFormat>("format", {kFormatNames.begin(), kFormatNames.end()}),
      .top_folders =
          options.choice<ImportOptions::TopFolders>("top-folders", {"auto", "classes", "splits"}),
      .labels = options.text_or("labels", ""),
      .image_key = options.text_or("image-key", ""),
      .label_key = options.text_or("label-key", ""),
      .layout = options.choice<ImportOptions::Layout>("layout", {"auto", "nhwc", "nchw"}),
      .value_range = options.numbers("value-range", {.lowest = -kNotNegative.highest})};
  for (const double side : options.numbers("image-shape", {1, kLargestSide})) {
    import.image_shape.push_back(static_cast<std::uint64_t>(side));
  }
  const std::vector<double>& range = import.value_range;
  if (!range.empty() && (range.size() != 2 || range[0] == range[1])) {
    throw InputError("--value-range takes two different numbers, for black and white");
  }
  return import;
}

void pack_and_report(const Options& options) {
  fmt::print("{}\n", pack_aloud(options.positional(0), options.positional(1),
                                read_import_options(options), read_pack_options(options)));
}

}  // namespace

Command pack_command() {
  using enum ValueKind;
  return {
      {.name = "pack",
       .summary = "Turn a dataset into HDF5 shards; its kind is recognised by content",
       .example = "convoy pack ~/photos data/photos --val-fraction 0.1",
       .positionals = {"SOURCE", "DIR"},
       .groups =
           {{"Output",
             {{"short-side", number, "N", "shrink larger images to this short side"},
              {"store", text, "NAME",
               "raw (pixels: largest, fastest), jpeg, or auto (the source's own files, or pixels "
               "if they are small and equal)",
               "auto"},
              {"quality", number, "N", "of JPEGs that are encoded anew", "90"},
              {"channels", number, "N", "1 or 3 (default: 1 if all images are grey)"},
              {"exif", text, "NAME", "ignore rotations, as torchvision does, or apply them",
               "ignore"},
              {"val-fraction", number, "X", "carve this part of each class from train, as val",
               "0"},
              {"skip-bad", flag, "", "leave out files that cannot be decoded, instead of failing"},
              {"shard-mb", number, "N", "MiB of images in one shard",
               std::to_string(kDefaultShardBytes >> 20)},
              {"threads", number, "N", "(default: one for each CPU)"}}},
            {"Classes",
             {{"classes", text, "FILE", "their names in order, one a line"},
              {"first-label", number, "N", "the number that stands for the first class", "0"},
              {"labels", text, "FILE",
               "a table of file names and classes, for a split that has no class folders"}}},
            {"Ambiguous source",
             {{"format", text, "NAME", "folder, table, idx, cifar, webdataset, datadings or arrays",
               "auto"},
              {"top-folders", text, "NAME", "whether they are classes or splits", "auto"},
              {"image-key", text, "NAME", "the column, array, suffix or field with the images"},
              {"label-key", text, "NAME",
               "likewise for the labels; coarse for CIFAR-100's 20 classes"},
              {"layout", text, "NAME", "nhwc or nchw", "auto"},
              {"image-shape", numbers, "N,...", "of flattened images"},
              {"value-range", numbers, "X,Y", "the values of black and white in an array"}}}}},
      on_rank_0(pack_and_report)};
}

}  // namespace convoy
