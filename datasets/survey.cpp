#include "datasets/survey.h"

#include <zlib.h>

#include <algorithm>

#include "base/text.h"
#include "data/shard.h"
#include "image/codec.h"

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

bool is_shard(const Blob& blob, const std::string& name) {
  return ShardName::parse(name) &&
         as_text(blob.head(1 << 14)).find("convoy_format") != std::string_view::npos;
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

bool is_image_file(const Tree& tree, const std::string& path) {
  return has_image_extension(path) ||
         (!is_side_file(path) && kind_of(base_name(path), tree.blob(path)) == FileKind::image);
}

Survey::Survey(const Tree& tree, const std::function<void()>& tick) {
  tree.walk("", [&](const std::string& folder, const Listing& listing) {
    std::int64_t count = 0;
    for (const std::string& name : listing.files) {
      const std::string path = below(folder, name);
      const FileKind kind = has_image_extension(name) ? FileKind::image
                            : is_side_file(name)      ? FileKind::other
                                                      : kind_of(name, tree.blob(path));
      if (kind == FileKind::image) {
        ++count;
      } else if (kind == FileKind::hdf5 && is_shard(tree.blob(path), name)) {
        ++shards;
      } else {
        ++skipped;
        if (kind != FileKind::other && kind != FileKind::web_page) {
          by_kind[kind].push_back(path);
        }
      }
      tick();
    }
    skipped += listing.litter;
    for (const std::string& name : listing.broken) {
      broken_links.push_back(below(folder, name));
    }
    for (std::string above = folder; count > 0; above = folder_of(above)) {
      images[above] += count;
      if (above.empty()) {
        break;
      }
    }
  });
}

std::span<const std::string> Survey::files(FileKind kind) const {
  const auto found = by_kind.find(kind);
  return found == by_kind.end() ? std::span<const std::string>() : found->second;
}

std::int64_t Survey::images_below(const std::string& folder) const {
  const auto found = images.find(folder);
  return found == images.end() ? 0 : found->second;
}

std::vector<std::string> Survey::image_folders_in(const Tree& tree,
                                                  const std::string& folder) const {
  std::vector<std::string> names = tree.list(folder).folders;
  std::erase_if(names,
                [&](const std::string& name) { return images_below(below(folder, name)) == 0; });
  return names;
}

std::vector<std::string> words_of(const std::string& path) {
  std::string spaced;
  for (char before = ' '; const char letter : path) {
    const auto is = [](int (*test)(int), char c) {
      return test(static_cast<unsigned char>(c)) != 0;
    };
    if (is(::islower, before) && is(::isupper, letter)) {
      spaced += ' ';
    }
    spaced += is(::isalnum, letter) ? letter : ' ';
    before = letter;
  }
  return split(lower_case(spaced), " ");
}

std::optional<SplitName> split_in(const std::string& path) {
  using enum SplitName;
  constexpr std::pair<std::string_view, SplitName> kKnown[] = {
      {"train", train}, {"training", train}, {"trainset", train}, {"t10k", test},
      {"test", test},   {"testing", test},   {"testset", test},   {"val", val},
      {"valid", val},   {"validation", val}, {"valset", val},     {"dev", val},
      {"eval", val}};
  const std::vector<std::string> words = words_of(path);
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    const std::string letters =
        word->substr(0, word->find_last_not_of("0123456789") + 1);  // train2017
    for (const auto& [name, split] : kKnown) {
      if (letters == name) {
        return split;
      }
    }
  }
  return std::nullopt;
}

}  // namespace convoy
