#include "datasets/import.h"

#include <algorithm>

#include "base/container.h"
#include "base/error.h"
#include "base/text.h"
#include "data/image/codec.h"
#include "datasets/importers.h"

namespace convoy {
namespace {

constexpr int kDeepestArchive = 2;         // a zip of a tar.gz, as Kaggle hands them out
constexpr std::int64_t kStrayImages = 10;  // a preview or two beside the real data

std::vector<SourceFormat> candidates_in(const Findings& found) {
  using enum SourceFormat;
  const Survey& survey = found.survey;
  const auto has = [&](FileKind kind) { return !survey.files(kind).empty(); };
  std::vector<SourceFormat> formats;
  for (const auto& [present, format] :
       {std::pair{has(FileKind::idx), idx},
        {has(FileKind::cifar), cifar},
        {has(FileKind::msgpack), datadings},
        {has(FileKind::hdf5) || has(FileKind::npz) ||
             std::ranges::any_of(survey.files(FileKind::npy), is_named_as_images),
         arrays}}) {
    if (present) {
      formats.push_back(format);
    }
  }
  // An archive beside other data is what that was unpacked from.
  const std::int64_t images = survey.images_below("");
  const bool in_classes = survey.images.size() > 2;
  if (images > kStrayImages || in_classes ||
      (images > 0 && formats.empty() && !has(FileKind::archive))) {
    formats.push_back(folder);
  }
  if (formats.empty() && has(FileKind::archive)) {
    formats.push_back(webdataset);
  }
  return formats;
}

SourceFormat recognise(const Findings& found) {
  const std::vector<SourceFormat> formats = candidates_in(found);
  if (formats.size() == 1) {
    return formats.front();
  }
  std::vector<std::string> names;
  std::ranges::transform(formats, std::back_inserter(names),
                         [](auto format) { return kFormatNames[static_cast<int>(format)]; });
  if (!formats.empty()) {
    throw InputError("{} holds data of several kinds; choose with --format {}", found.tree.name(),
                     join(names, " or --format "));
  }
  if (found.survey.shards > 0) {
    throw InputError("{} holds shards already; give it to `convoy train --data`",
                     found.tree.name());
  }
  throw InputError(
      "found no dataset in {}; `convoy pack` reads image folders, tables of paths and "
      "labels, IDX, CIFAR, WebDataset, datadings, HDF5 and NumPy files{}",
      found.tree.name(), mount_hint(found.tree.name()));
}

Source import_tree(Tree tree, const ImportOptions& options, int depth) {
  const Found found = std::make_shared<Findings>(std::move(tree), options);
  const SourceFormat format =
      options.format == SourceFormat::automatic ? recognise(*found) : options.format;
  const std::span archives = found->survey.files(FileKind::archive);
  const bool only_wraps = archives.size() == 1 && depth < kDeepestArchive &&
                          candidates_in(*found) == std::vector{SourceFormat::webdataset};
  if (only_wraps && options.format != SourceFormat::webdataset) {
    const Blob blob = found->tree.blob(archives.front());
    std::vector<Member> members = read_archive(blob, options);
    if (!is_webdataset(members, options)) {
      return import_tree(Tree(blob.name(), std::move(members)), options, depth + 1);
    }
  }
  switch (format) {
    case SourceFormat::idx:
      return import_idx(found);
    case SourceFormat::cifar:
      return import_cifar(found);
    case SourceFormat::datadings:
      return import_datadings(found);
    case SourceFormat::arrays:
      return import_arrays(found);
    case SourceFormat::webdataset:
      return import_webdataset(found);
    case SourceFormat::table:
      return import_tables(found->tree, found->survey.files(FileKind::table), options);
    default:
      return import_image_folder(found);
  }
}

Source import_file(const Path& path, const ImportOptions& options) {
  const std::string name = path.filename();
  const Blob blob(path, options.on_open);
  const FileKind kind =
      options.format == SourceFormat::table ? FileKind::table : kind_of(name, blob);
  const std::string shown = printable(path.string());
  if (looks_like_web_page(blob.head(64))) {
    throw InputError("{} is a web page, not data; download it again", shown);
  }
  if (kind == FileKind::table) {
    return import_tables(Tree(path.has_parent_path() ? path.parent_path() : ".", options.on_open),
                         {&name, 1}, options);
  }
  if (kind == FileKind::image || kind == FileKind::idx || kind == FileKind::npy) {
    throw InputError("{} is only a part of a dataset; give the folder that holds all of it", shown);
  }
  if (kind == FileKind::other) {
    throw InputError(
        "{} is no archive, HDF5, NumPy or msgpack file; if it is a table of paths and "
        "labels, save it as CSV, or add --format table",
        shown);
  }
  return import_tree(Tree(path, {{name, blob}}), options, 0);
}

}  // namespace

Source import_source(const Path& path, const ImportOptions& options) {
  require_live_link(path);
  if (!path_exists(path)) {
    throw InputError("{} does not exist; give the dataset's folder or file{}",
                     printable(path.string()), mount_hint(path));
  }
  return is_folder(path) ? import_tree(Tree(path, options.on_open), options, 0)
                         : import_file(path, options);
}

Image image_of_planes(const std::uint8_t* planes, const Shape& shape) {
  Image image;
  image.reshape(shape.h, shape.w, shape.c);
  for (int c = 0; c < shape.c; ++c) {
    for (std::size_t at = c; at < image.pixels.size(); at += shape.c) {
      image.pixels[at] = *planes++;
    }
  }
  return image;
}

}  // namespace convoy
