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

// Such files often stand beside every image, and are not worth opening.
bool is_side_file(const std::string& name) {
  return name.ends_with(".xml") || name.ends_with(".json") || name.ends_with(".cls");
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
  if (named({".csv", ".tsv", ".txt", ".tab", ".lst"}) && !head.starts_with("PK\3\4")) {
    return table;
  }
  if (image_format(bytes) != ImageFormat::unknown) {
    return image;
  }
  if (has_at(0, "\x89HDF\r\n") || has_at(512, "\x89HDF\r\n") || named({".h5", ".hdf5"})) {
    return hdf5;
  }
  if (head.starts_with("\x93NUMPY")) {
    return npy;
  }
  if (head.starts_with("PK\3\4")) {
    return named({".xlsx", ".docx", ".ods", ".pt", ".pth"}) ? other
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
  if (has_at(257, "ustar") || (compressed && !named({".csv.gz", ".json.gz", ".txt.gz"})) ||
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
  return looks_like_web_page(bytes) ? web_page : other;
}

FileKind kind_at(const Tree& tree, const std::string& path) {
  const std::string name = base_name(path);
  if (has_image_extension(name)) {
    return FileKind::image;
  }
  return is_side_file(name) ? FileKind::other : kind_of(name, tree.blob(path));
}

}  // namespace convoy
