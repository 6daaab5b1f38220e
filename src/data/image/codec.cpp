#include "data/image/codec.h"

#include <algorithm>

#include "base/text.h"
#include "data/image/decoders.h"
#include "data/image/jpeg.h"

namespace convoy {

using namespace std::string_view_literals;

ImageFormat image_format(ByteSpan file) {
  const std::string_view text = as_text(file);
  using enum ImageFormat;
  for (const auto& [magic, format] : {std::pair{"\xff\xd8\xff"sv, jpeg},
                                      {"\x89PNG"sv, png},
                                      {"II*\0"sv, tiff},
                                      {"MM\0*"sv, tiff},
                                      {"II+\0"sv, tiff},
                                      {"MM\0+"sv, tiff},
                                      {"GIF87a"sv, gif},
                                      {"GIF89a"sv, gif}}) {
    if (text.starts_with(magic)) {
      return format;
    }
  }
  if (text.size() >= 12 && text.starts_with("RIFF") && text.substr(8, 4) == "WEBP") {
    return webp;
  }
  if (text.size() >= 18 && text.starts_with("BM") && text.substr(15, 3) == "\0\0\0"sv) {
    return bmp;
  }
  const bool netpbm = text.size() >= 3 && text[0] == 'P' && text[1] >= '1' && text[1] <= '6';
  return netpbm && std::isspace(file[2]) != 0 ? pnm : unknown;
}

bool has_image_extension(std::string_view name) {
  constexpr std::string_view kExtensions[] = {".jpg",  ".jpeg", ".png", ".webp", ".tif",
                                              ".tiff", ".bmp",  ".ppm", ".pgm"};
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         std::ranges::count(kExtensions, lower_case(std::string(name.substr(dot)))) > 0;
}

bool looks_like_web_page(ByteSpan file) { return trimmed(as_text(file)).starts_with('<'); }

void drop_channels(Image& image, int channels) {
  const int pitch = image.shape.c;
  const std::int64_t pixels = image.shape.elements() / pitch;
  for (std::int64_t i = 0; i < pixels * channels; ++i) {
    image.pixels[i] = image.pixels[i / channels * pitch + i % channels];
  }
  image.reshape(image.shape.h, image.shape.w, channels);
}

ImageView decode_image(ByteSpan file, Image& buffer) {
  switch (image_format(file)) {
    case ImageFormat::jpeg:
      return JpegDecoder(file).decode_all(buffer);
    case ImageFormat::pnm:
      return decode_pnm(file, buffer);
    case ImageFormat::png:
      decode_png(file, buffer);
      break;
    case ImageFormat::webp:
      decode_webp(file, buffer);
      break;
    case ImageFormat::tiff:
      decode_tiff(file, buffer);
      break;
    case ImageFormat::bmp:
    case ImageFormat::gif:
      decode_bmp_or_gif(file, buffer);
      break;
    case ImageFormat::unknown:
      throw Damage("it is {}", file.empty() ? "empty"
                               : looks_like_web_page(file)
                                   ? "a web page, not an image"
                                   : "no JPEG, PNG, WebP, TIFF, BMP, GIF, PPM or PGM image");
  }
  return buffer.view();
}

}  // namespace convoy
