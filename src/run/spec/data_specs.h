// What the user asks of the commands that write, read and describe files.
#pragma once

#include "data/pack/pack.h"
#include "datasets/import.h"
#include "run/spec/shared_options.h"

namespace convoy {

inline constexpr OptionRules kAddsUp{.accumulates = true};

// clang-format off

struct ClassOptions final : OptionGroup {
  explicit ClassOptions(OptionGroup* parent) : OptionGroup(parent, "Labels") {}
  Option<Task> task{this, "--task NAME", "classes", syntax::named<Task>(kTaskNames),
      "classes (one for each image), multi-label (any number of tags), or regression (numbers)"};
  Option<std::string> tag_separator{this, "--tag-separator CHARACTERS", "", syntax::text(),
      "between the tags in a cell (default: the first of | ; , + that some cell has, else a space)"};
  Option<Path> list{this, "--classes FILE", "", syntax::path(),
      "the names of classes, tags or targets, in order: one a line, a table, or JSON"};
  Option<std::int64_t> first_label{this, "--first-label N", "0",
      syntax::long_integer(-kMostClasses, 1'000'000'000'000),
      "the number that stands for the first class"};
  Option<Path> labels{this, "--labels FILE", "", syntax::path(),
      "a table of file names and classes, for a split that has no class folders"};
  Option<std::string> label_pattern{this, "--label-pattern REGEX", "", syntax::text(),
      "take each label from the file's name, as the first group; from its path if this has a /"};
  Option<std::vector<std::string>> accept{this, "--accept NAME,...", "", syntax::words(),
      "allow what is probably a mistake: missing, similar, many-classes, fractions, several, "
      "one-class, masks or unlisted", kAddsUp};
};

struct SplitOptions final : OptionGroup {
  explicit SplitOptions(OptionGroup* parent) : OptionGroup(parent, "Validation") {}
  Option<double> val_fraction{this, "--val-fraction X", "0", syntax::number(kBelowOne),
      "carve this part of each class from train, as val"};
  Option<int> folds{this, "--folds K", "", syntax::integer(2, kMostFolds),
      "divide train into stratified folds, for `convoy train --fold`"};
  Option<std::string> group_key{this, "--group-key NAME", "", syntax::text(),
      "the column or array of groups, such as patients, each of which stays on one side; folder "
      "for the images' folders"};
  Option<std::int64_t> seed{this, "--split-seed N", "0", syntax::long_integer(0, INT64_MAX),
      "for another division"};
};

struct PixelOptions final : OptionGroup {
  explicit PixelOptions(OptionGroup* parent) : OptionGroup(parent, "Pixels") {}
  Option<int> channels{this, "--channels N", "", syntax::one_of<int>({{"1", 1}, {"3", 3}}),
      "1 or 3 (default: 1 if all images are grey)"};
  Option<std::vector<double>> bands{this, "--bands N,...", "", syntax::numbers({1, kMostChannels}),
      "keep only these bands or pages, which count from 1"};
  Option<int> bits{this, "--bits N", "", syntax::one_of<int>({{"8", 8}}),
      "8 rounds deeper images to that many"};
  Option<std::vector<double>> value_range = value_range_option(this,
      "the values of black and white, beyond which others are cut off (default: by the data)");
  Option<bool> apply_exif = exif_option(this, "apply",
      "apply rotations, as viewers do, or ignore them, as torchvision does");
  Option<Alpha> alpha{this, "--alpha NAME", "auto", syntax::named<Alpha>(kAlphaNames),
      "blend transparent parts onto a ground, drop the channel, or keep it as a band"};
};

struct AmbiguityOptions final : OptionGroup {
  using TopFolders = ImportOptions::TopFolders;
  using Layout = ImportOptions::Layout;

  explicit AmbiguityOptions(OptionGroup* parent) : OptionGroup(parent, "Ambiguous source") {}
  Option<SourceFormat> format{this, "--format NAME", "auto",
      syntax::named<SourceFormat>(kFormatNames),
      "folder, table, idx, cifar, webdataset, datadings or arrays"};
  Option<std::vector<std::string>> ignore{this, "--ignore PATTERN,...", "", syntax::phrases(),
      "leave out these files, folders or arrays", kAddsUp};
  Option<std::vector<std::string>> tables{this, "--tables PATTERN,...", "", syntax::phrases(),
      "heed only these of the source's tables and lists", kAddsUp};
  Option<TopFolders> top_folders{this, "--top-folders NAME", "auto",
      syntax::one_of<TopFolders>({{"auto", TopFolders::automatic}, {"classes", TopFolders::classes},
                                  {"splits", TopFolders::splits}}),
      "whether they are classes or splits"};
  Option<int> class_level{this, "--class-level N", "", syntax::integer(1, 64),
      "how deep the class folders lie, not counting those of splits"};
  Option<std::string> image_key{this, "--image-key NAME", "", syntax::text(),
      "the column, array, suffix or field with the images"};
  Option<std::string> label_key{this, "--label-key NAME", "", syntax::text(),
      "likewise for the labels; A,B,C are a column for each class, tag or target; coarse for "
      "CIFAR-100's 20 classes"};
  Option<std::string> split_key{this, "--split-key NAME", "", syntax::text(),
      "likewise for the splits; name for the files' names; none to heed no table's"};
  Option<std::vector<std::string>> split_names{this, "--split-names NAME=SPLIT,...", "",
      syntax::phrases(), "what folders, files or cells stand for: train, val, test or none",
      kAddsUp};
  Option<std::string> encoding = encoding_option(this);
  Option<Layout> layout{this, "--layout NAME", "auto",
      syntax::one_of<Layout>({{"auto", Layout::automatic}, {"nhwc", Layout::nhwc},
                              {"nchw", Layout::nchw}}),
      "nhwc or nchw"};
  Option<std::vector<double>> image_shape{this, "--image-shape N,...", "",
      syntax::numbers({1, kLargestSide}), "of flattened images"};
};

struct PackSpec final : OptionGroup {
  explicit PackSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Output") {}
  Path source;
  Path folder;
  Flag dry_run{this, "--dry-run", "false", syntax::flag(),
      "only say how the source is read, and what is left out"};
  Option<int> short_side{this, "--short-side N", "", syntax::integer(1, kLargestSide),
      "shrink larger images to this short side"};
  Option<Store> store{this, "--store NAME", "auto",
      syntax::one_of<Store>({{"auto", Store::automatic}, {"raw", Store::raw},
                             {"jpeg", Store::jpeg}}),
      "raw (pixels: largest, fastest), jpeg, or auto (the source's own files, or pixels if they "
      "are small and equal)"};
  Option<int> quality{this, "--quality N", "90", syntax::integer(1, 100),
      "of JPEGs that are encoded anew"};
  Flag skip_bad{this, "--skip-bad", "false", syntax::flag(),
      "leave out samples that cannot be decoded or have no label, instead of failing"};
  Option<int> shard_mb{this, "--shard-mb N", std::to_string(kDefaultShardBytes >> 20).c_str(),
      syntax::integer(1, 1 << 16), "MiB of images in one shard"};
  Flag shuffle{this, "--shuffle", "false", syntax::flag(),
      "mix the training samples, so that `convoy train` can read them in blocks"};
  Option<std::string> part{this, "--part I/N", "", syntax::text(),
      "pack only this part, counting from 0; the same command goes on after an interruption"};
  Flag merge{this, "--merge", "false", syntax::flag(), "make one dataset of the parts in DIR"};
  Option<int> threads{this, "--threads N", "", syntax::integer(1, kMostThreads),
      "(default: one for each CPU)"};
  SplitOptions splits{this};
  PixelOptions pixels{this};
  ClassOptions classes{this};
  AmbiguityOptions ambiguity{this};
};

struct UnpackSpec final : OptionGroup {
  explicit UnpackSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Preview") {}
  Path shards;
  Path folder;
  // They act on train as in the first epoch of seed 0.
  ImageAugmentationOptions augmentation{this};
  ResizingOptions resizing{this};
};

struct PreviewSpec final : OptionGroup {
  explicit PreviewSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Sheet") {}
  Path shards;
  Path sheet;
  Option<int> rows{this, "--rows N", "8", syntax::integer(1, 64), "samples, drawn at random"};
  Option<int> columns{this, "--columns N", "7", syntax::integer(1, 64),
      "epochs to show of each, after the image as evaluation sees it"};
  Option<std::int64_t> seed{this, "--seed N", "0", syntax::long_integer(0, INT64_MAX),
      "as for `convoy train`"};
  AugmentationOptions augmentation{this};
  ResizingOptions resizing{this, "Preprocessing"};
};

struct InspectSpec final : OptionGroup {
  explicit InspectSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Output") {}
  Path path;
  Flag verify{this, "--verify", "false", syntax::flag(), "read, check and decode every sample"};
};

struct ReportSpec final : OptionGroup {
  explicit ReportSpec(OptionGroup* parent = nullptr) : OptionGroup(parent, "Output") {}
  std::vector<std::string> runs;  // or folders of runs
  Option<Path> html{this, "--html FILE", "", syntax::path(),
      "where the page goes (default: into the first RUN)"};
  Flag scaling{this, "--scaling", "false", syntax::flag(),
      "print each run's speed, time an epoch and efficiency, as CSV"};
};

// clang-format on

}  // namespace convoy
