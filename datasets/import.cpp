#include "datasets/import.h"

#include <algorithm>

#include "base/container.h"
#include "base/text.h"
#include "data/image/codec.h"
#include "datasets/account.h"
#include "datasets/importers.h"
#include "datasets/masks.h"

namespace convoy {
namespace {

constexpr int kDeepestArchive = 2;        // a zip of a tar.gz, as Kaggle hands them out
constexpr std::size_t kStrayImages = 10;  // a preview or two beside the real data

std::vector<SourceFormat> candidates_in(const Survey& survey) {
  using enum SourceFormat;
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
  const std::vector<std::string>& images = survey.images;
  const bool in_classes = !images.empty() && folder_of(images.front()) != folder_of(images.back());
  if (images.size() > kStrayImages || in_classes ||
      (!images.empty() && formats.empty() && !has(FileKind::archive))) {
    formats.push_back(folder);
  }
  if (formats.empty() && has(FileKind::archive)) {
    formats.push_back(webdataset);
  }
  return formats;
}

[[noreturn]] void refuse_foreign(const std::string& name, FileKind kind) {
  if (kind == FileKind::parquet || kind == FileKind::tfrecord || kind == FileKind::matlab) {
    ForeignSource source("{} is {}, which Convoy's Python package reads", name,
                         describe_foreign(kind));
    source.extra = kind == FileKind::parquet ? "parquet" : kind == FileKind::matlab ? "matlab" : "";
    throw ForeignSource(source);
  }
  throw InputError("{} is {}, which Convoy does not read; {}", name, describe_foreign(kind),
                   kind == FileKind::spreadsheet
                       ? "save it as CSV"
                       : "write its images into class folders, or as arrays into an .npz file");
}

SourceFormat recognise(const Findings& found) {
  const std::vector<SourceFormat> formats = candidates_in(found.survey);
  if (formats.size() > 1) {
    std::vector<Choice> choices;
    std::vector<std::string> names;
    for (const SourceFormat format : formats) {
      const std::string& name = names.emplace_back(kFormatNames[static_cast<int>(format)]);
      choices.push_back({"read only that kind", {{"format", name}}});
    }
    throw Ambiguity(choices, "{} holds data of several kinds: {}", found.tree.name(),
                    join(names, " and "));
  }
  return formats.empty() ? SourceFormat::table : formats.front();
}

[[noreturn]] void refuse_as_no_dataset(const Findings& found) {
  for (const FileKind kind :
       {FileKind::parquet, FileKind::tfrecord, FileKind::matlab, FileKind::foreign_image}) {
    if (const std::span files = found.survey.files(kind); !files.empty()) {
      refuse_foreign(found.tree.name(files.front()), kind);
    }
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

// Tables may hold the pixels, or name images that lie elsewhere.
Source import_files(const Found& found) {
  const std::span tables = found->survey.files(FileKind::table);
  if (found->survey.images.size() <= kStrayImages &&
      found->options.format != SourceFormat::folder) {
    if (std::optional<Source> source = import_pixel_tables(found, tables)) {
      return std::move(*source);
    }
  }
  Source source = import_image_set(found);
  if (!source.scan) {
    refuse_as_no_dataset(*found);
  }
  return source;
}

Source import_as(SourceFormat format, const Found& found) {
  const auto accounted = [&](Source source, std::initializer_list<FileKind> kinds) {
    Account account(*found, source);
    for (const FileKind kind : kinds) {
      account.explain_all(kind);
    }
    if (source.classes.empty()) {
      account.find_class_file({});
    }
    account.leave_out_images();
    account.close();
    return source;
  };
  switch (format) {
    case SourceFormat::idx:
      return accounted(import_idx(found), {FileKind::idx});
    case SourceFormat::cifar:
      return import_cifar(found);
    case SourceFormat::datadings:
      return accounted(import_datadings(found), {FileKind::msgpack});
    case SourceFormat::arrays:
      return accounted(import_arrays(found), {FileKind::hdf5, FileKind::npy, FileKind::npz});
    case SourceFormat::webdataset:
      return accounted(import_webdataset(found), {FileKind::archive});
    default:
      return import_files(found);
  }
}

Source import_tree(Tree tree, const ImportOptions& options, int depth) {
  tree.ignore(options.ignore);
  Survey survey(tree, options.tick);
  const Found found = std::make_shared<Findings>(std::move(tree), options, std::move(survey));
  const SourceFormat format =
      options.format == SourceFormat::automatic ? recognise(*found) : options.format;
  const std::span archives = found->survey.files(FileKind::archive);
  const bool only_wraps = archives.size() == 1 && depth < kDeepestArchive &&
                          candidates_in(found->survey) == std::vector{SourceFormat::webdataset};
  if (only_wraps && options.format != SourceFormat::webdataset) {
    const Blob blob = found->tree.blob(archives.front());
    std::vector<Member> members = read_archive(blob, options);
    if (!is_webdataset(members, options)) {
      Source source = import_tree(Tree(blob.name(), std::move(members)), options, depth + 1);
      Account beside(*found, source);
      beside.explain_all(FileKind::archive);
      beside.require_no_evidence({}, false);
      beside.close();
      return source;
    }
  }
  return import_as(format, found);
}

// Its folder may be vast, and is looked through only if the table's paths do not lead to files.
Source import_table(const Path& path, const ImportOptions& options) {
  const std::string name = path.filename();
  Tree tree(path.has_parent_path() ? path.parent_path() : ".", options.on_open);
  tree.ignore(options.ignore);
  const Found alone = std::make_shared<Findings>(tree, options, Survey());
  std::optional<Source> source = import_pixel_tables(alone, {&name, 1});
  source = source ? std::move(source) : import_image_table(alone, name);
  if (!source) {
    source = import_image_table(
        std::make_shared<Findings>(tree, options, Survey(tree, options.tick, true)), name);
  }
  if (!source) {
    throw InputError(
        "{} has no column of image files with labels beside it; give paths from the "
        "table's own folder, or name the column with --image-key{}",
        tree.name(name), in_container() ? "; in this container the images may not be mounted" : "");
  }
  return std::move(*source);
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
    return import_table(path, options);
  }
  if (*describe_foreign(kind) != '\0') {
    refuse_foreign(shown, kind);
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

Findings::Findings(Tree found, ImportOptions given, Survey seen)
    : tree(std::move(found)), options(std::move(given)), survey(std::move(seen)) {
  if (!options.accepted.contains(Doubt::masks)) {
    masks = take_masks(tree, survey.images);
  }
}

Source import_source(const Path& path, const ImportOptions& options) {
  if (path == kStream) {
    return import_stream(options);
  }
  require_live_link(path);
  if (!path_exists(path)) {
    throw InputError("{} does not exist; give the dataset's folder or file{}",
                     printable(path.string()), mount_hint(path));
  }
  return is_folder(path) ? import_tree(Tree(path, options.on_open), options, 0)
                         : import_file(path, options);
}

}  // namespace convoy
