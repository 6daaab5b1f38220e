// Finds one tag, the orientation. Whatever is malformed on the way to it means upright.
#include "base/text.h"
#include "data/image/codec.h"

namespace convoy {
namespace {

constexpr std::string_view kExifPrefix("Exif\0\0", 6);

// Zero beyond the end.
std::size_t number_at(std::string_view bytes, std::size_t at, std::size_t size, bool big_endian) {
  std::size_t value = 0;
  for (std::size_t i = 0; i < size && at + size <= bytes.size(); ++i) {
    value = value << 8 | static_cast<std::uint8_t>(bytes[at + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

std::string_view exif_of_jpeg(std::string_view file) {
  constexpr std::size_t kApp1 = 0xffe1;
  constexpr std::size_t kStartOfScan = 0xffda;
  for (std::size_t at = 2; at + 4 < file.size(); at += 2 + number_at(file, at + 2, 2, true)) {
    const std::size_t marker = number_at(file, at, 2, true);
    if (marker == kApp1 && file.substr(at + 4).starts_with(kExifPrefix)) {
      return file.substr(at + 4);
    }
    if (marker == kStartOfScan) {
      break;
    }
  }
  return {};
}

std::string_view exif_of_png(std::string_view file) {
  for (std::size_t at = 8; at + 8 < file.size(); at += 12 + number_at(file, at, 4, true)) {
    if (file.substr(at + 4, 4) == "eXIf") {
      return file.substr(at + 8);
    }
  }
  return {};
}

std::string_view exif_of_webp(std::string_view file) {
  for (std::size_t at = 12; at + 8 < file.size();
       at += 8 + round_up<std::size_t>(number_at(file, at + 4, 4, false), 2)) {
    if (file.substr(at, 4) == "EXIF") {
      return file.substr(at + 8);
    }
  }
  return {};
}

}  // namespace

int exif_orientation(ByteSpan file) {
  const ImageFormat format = image_format(file);
  std::string_view exif = format == ImageFormat::jpeg   ? exif_of_jpeg(as_text(file))
                          : format == ImageFormat::png  ? exif_of_png(as_text(file))
                          : format == ImageFormat::webp ? exif_of_webp(as_text(file))
                                                        : "";
  if (exif.starts_with(kExifPrefix)) {
    exif.remove_prefix(kExifPrefix.size());
  }
  const bool big_endian = exif.starts_with("MM");
  const std::size_t directory = number_at(exif, 4, 4, big_endian);
  for (std::size_t i = 0; i < number_at(exif, directory, 2, big_endian); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    const std::size_t value = number_at(exif, entry + 8, 2, big_endian);
    if (number_at(exif, entry, 2, big_endian) == 0x112 && value >= 1 && value <= 8) {
      return static_cast<int>(value);
    }
  }
  return 1;
}

}  // namespace convoy
