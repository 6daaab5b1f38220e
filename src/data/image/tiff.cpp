#include <tiffio.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>

#include "data/image/decoders.h"

namespace convoy {
namespace {

struct TiffInput {
  ByteSpan file;
  std::uint64_t at = 0;

  static TiffInput& of(thandle_t handle) { return *static_cast<TiffInput*>(handle); }
};

std::unique_ptr<TIFF, void (*)(TIFF*)> open_tiff(TiffInput& input) {
  static std::once_flag silenced;
  std::call_once(silenced, [] {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
  });
  const auto read = [](thandle_t handle, void* to, tmsize_t wanted) -> tmsize_t {
    auto& [file, at] = TiffInput::of(handle);
    const ByteSpan rest = file.subspan(std::min<std::uint64_t>(at, file.size()));
    const tmsize_t count = std::min<tmsize_t>(wanted, std::ssize(rest));
    std::copy_n(rest.begin(), count, static_cast<std::uint8_t*>(to));
    at += count;
    return count;
  };
  const auto seek = [](thandle_t handle, toff_t offset, int whence) -> toff_t {
    auto& [file, at] = TiffInput::of(handle);
    return at = offset + (whence == SEEK_CUR ? at : whence == SEEK_END ? file.size() : 0);
  };
  const auto size = [](thandle_t handle) -> toff_t { return TiffInput::of(handle).file.size(); };
  const auto close = [](thandle_t /*handle*/) { return 0; };
  return {TIFFClientOpen("", "rm", &input, read, read, seek, close, size, nullptr, nullptr),
          TIFFClose};
}

template <class T>
T tiff_field(TIFF* tiff, std::uint32_t tag) {
  T value{};
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

}  // namespace

void decode_tiff(ByteSpan file, Image& image) {
  TiffInput input{file};
  const auto owner = open_tiff(input);
  TIFF* tiff = owner.get();
  if (tiff == nullptr) {
    throw Damage("its TIFF header is cut short or damaged");
  }
  if (std::array<char, 1024> reason{}; TIFFRGBAImageOK(tiff, reason.data()) == 0) {
    throw Damage("{}", reason.data());
  }
  // libtiff would multiply the colours by an alpha that is said to stand apart from them.
  std::uint16_t extras = 0;
  std::uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds) != 0 && extras == 1) {
    std::uint16_t kind = EXTRASAMPLE_ASSOCALPHA;
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &kind);
  }
  image.reshape(tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH),
                tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH), 4);
  const int orientation = tiff_field<std::uint16_t>(tiff, TIFFTAG_ORIENTATION);
  if (TIFFReadRGBAImageOriented(tiff, image.shape.w, image.shape.h,
                                reinterpret_cast<std::uint32_t*>(image.pixels.data()), orientation,
                                1) == 0) {
    throw Damage("it is cut short or corrupt, or has a compression that libtiff lacks");
  }
  const bool grey = tiff_field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
  drop_channels(image, grey ? 1 : 3);
  if (orientation != ORIENTATION_TOPLEFT) {
    image = upright(image, orientation);
  }
}

}  // namespace convoy
