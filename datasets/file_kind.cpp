#include "datasets/file_kind.h"

#include <zlib.h>
#include <algorithm>

#include "base/text.h"
#include "data/image/codec.h"
#include "datasets/words.h"

namespace convoy {
namespace {

using namespace std::string_view_literals;

bool is_idx(std::string_view head) {
  return head.size() >= 8 && head.starts_with("\0\0"sv) && head[2] >= 0x08 && head[2] <= 0x0e &&
         head[3] >= 1 && head[3] <= 4;
}

bool is_cifar(const std::string& name, std::string_view head, std::uint64_t size) {
  const bool pickle = head.starts_with('\x80') || head.starts_with("(d") || head.starts_with('}');
  const bool named = name.starts_with("data_batch") || name.starts_with("test_batch");
  const bool split_named =
      name == "train" || name == "test" || name.starts_with("train.") || name.starts_with("test.");
  const bool binary = name.ends_with(".bin") && size > 0 && (size % 3073 == 0 || size % 3074 == 0);
  return named || (split_named && (pickle || name.ends_with(".bin"))) || (binary && split_in(name));
}

Bytes gunzip_start(ByteSpan compressed) {
  Bytes start(8);
  z_stream stream{.next_in = const_cast<Bytef*>(compressed.data()),
                  .avail_in = static_cast<uInt>(compressed.size()),
                  .next_out = start.data(),
                  .avail_out = static_cast<uInt>(start.size())};
  inflateInit2(&stream, MAX_WBITS + 16);
  inflate(&stream, Z_SYNC_FLUSH);
  inflateEnd(&stream);
  start.resize(start.size() - stream.avail_out);
  return start;
}

// In lower case, and empty if it is too long to be one.
std::string extension_of(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos || name.size() - dot > 10
             ? ""
             : lower_case(std::string(name.substr(dot)));
}

bool is_foreign_picture(const std::string& extension) {
  return is_one_of(extension, {".dcm", ".dicom", ".heic", ".heif", ".avif", ".jp2", ".jxl", ".nii",
                               ".exr", ".fits", ".svs", ".dng", ".cr2", ".nef"});
}

// Such files may stand beside every image, and are not worth opening.
FileKind kind_by_name(std::string_view name) {
  const std::string extension = extension_of(name);
  return is_one_of(extension, {".xml", ".cls"})                         ? FileKind::side_file
         : is_one_of(extension, {".txt", ".json", ".jsonl", ".ndjson"}) ? FileKind::table
         : is_foreign_picture(extension) || name.ends_with(".nii.gz")   ? FileKind::foreign_image
         : extension == ".npy"                                          ? FileKind::npy
                                                                        : FileKind::other;
}

// A record's length, its checksum, and then a protocol buffer.
bool is_tfrecord(const std::string& name, std::string_view head) {
  return name.find(".tfrec") != std::string::npos ||
         (head.size() > 16 && head.substr(4, 4) == "\0\0\0\0"sv && head[12] == 0x0a &&
          head.find("image") != std::string_view::npos);
}

}  // namespace

FileKind kind_of(const std::string& file_name, const Blob& closed) {
  using enum FileKind;
  const Blob blob = closed.opened();
  const Bytes bytes = blob.head(4096);
  const std::string_view head = as_text(bytes);
  const std::string name = lower_case(file_name);
  const auto has_at = [&](std::size_t at, std::string_view magic) {
    return head.size() > at && head.substr(at).starts_with(magic);
  };
  const auto named = [&](std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view end) { return name.ends_with(end); });
  };
  // A table's first cell may start like a PGM.
  if (named({".csv", ".tsv", ".txt", ".tab", ".lst", ".list", ".json", ".jsonl", ".ndjson"}) &&
      !head.starts_with("PK\3\4")) {
    return table;
  }
  if (image_format(bytes) != ImageFormat::unknown) {
    return image;
  }
  if (has_at(0, "\x89HDF\r\n") || has_at(512, "\x89HDF\r\n") || named({".h5", ".hdf5"})) {
    return hdf5;
  }
  if (head.starts_with("PAR1") || head.starts_with("MATLAB ")) {
    return head.starts_with("PAR1") ? parquet : matlab;
  }
  if (is_tfrecord(name, head)) {
    return tfrecord;
  }
  if (named({".xlsx", ".xls", ".ods"})) {
    return spreadsheet;
  }
  if (head.starts_with("\x93NUMPY")) {
    return npy;
  }
  if (head.starts_with("PK\3\4")) {
    return named({".docx", ".pt", ".pth"}) ? other
           : named({".npz"}) || head.substr(0, 128).find(".npy") != std::string_view::npos
               ? npz
               : archive;
  }
  // Whatever is named as IDX goes to its importer, which says what is wrong with it.
  const bool gzip = head.starts_with("\x1f\x8b");
  if (named({"ubyte", "ubyte.gz"}) || is_idx(gzip ? as_text(gunzip_start(bytes)) : head)) {
    return idx;
  }
  const bool compressed = gzip || head.starts_with("BZh") ||
                          head.starts_with(
                              "\xfd"
                              "7zXZ") ||
                          head.starts_with("\x28\xb5\x2f\xfd");
  if (has_at(257, "ustar") ||
      (compressed && !named({".csv.gz", ".json.gz", ".jsonl.gz", ".tsv.gz", ".txt.gz"})) ||
      named({".tar", ".tgz", ".tar.gz", ".zip"})) {
    return archive;
  }
  if (is_cifar(name, head, blob.size())) {
    return cifar;
  }
  const bool small_map = !head.empty() && (bytes[0] & 0xf0) == 0x80 && bytes[0] != 0x80;
  if (named({".msgpack"}) || (small_map && name.find(".msgpack.") == std::string::npos &&
                              head.find("\xa5image") != std::string_view::npos)) {
    return msgpack;
  }
  const std::string_view line = head.substr(0, head.find('\n'));
  const bool is_bare_table = name.find('.') == std::string::npos && line.size() < head.size() &&
                             line.find_first_of(",\t") != std::string_view::npos &&
                             head.find('\0') == std::string_view::npos;
  return looks_like_web_page(bytes) ? web_page : is_bare_table ? table : other;
}

FileKind kind_at(const Tree& tree, const std::string& path) {
  const std::string name = base_name(path);
  if (has_image_extension(name)) {
    return FileKind::image;
  }
  const FileKind kind = kind_by_name(name);
  return kind != FileKind::other ? kind : kind_of(name, tree.blob(path));
}

const char* describe_foreign(FileKind kind) {
  switch (kind) {
    case FileKind::foreign_image:
      return "a picture in a format such as DICOM or HEIC";
    case FileKind::parquet:
      return "a Parquet file";
    case FileKind::tfrecord:
      return "a TFRecord file";
    case FileKind::matlab:
      return "a MATLAB file";
    case FileKind::spreadsheet:
      return "a spreadsheet";
    default:
      return "";
  }
}

bool is_named_as_array(std::string_view name) { return name.ends_with(".npy"); }

bool has_picture_extension(std::string_view name) {
  const std::string extension = extension_of(name);
  return !extension.empty() && (has_image_extension(extension) || is_foreign_picture(extension) ||
                                is_one_of(extension, {".gif", ".jfif", ".pbm", ".pnm", ".npy"}));
}

std::string_view without_picture_extension(std::string_view name) {
  return has_picture_extension(name) ? name.substr(0, name.rfind('.')) : name;
}

std::string_view stem_of(std::string_view path) {
  return without_picture_extension(path.substr(path.rfind('/') + 1));
}

}  // namespace convoy
