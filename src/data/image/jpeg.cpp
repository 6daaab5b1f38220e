#include "data/image/jpeg.h"

#include <jerror.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "data/image/codec.h"
#include "data/image/decoders.h"

namespace convoy {
namespace {

constexpr int kMostScans = 500;  // real files have about ten, and each costs a pass over the image

// The exception unwinds libjpeg's frames, which own nothing: its memory hangs on the state.
[[noreturn]] void throw_jpeg_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  state->err->format_message(state, text.data());
  throw Damage("{}", text.data());
}

// libjpeg would fill what is missing with grey. Its other warnings leave the picture whole.
void judge_jpeg_warning(j_common_ptr state, int level) {
  const int code = level < 0 ? state->err->msg_code : 0;
  if (code == JWRN_JPEG_EOF) {
    throw Damage("it is cut short");
  }
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE) {
    throw_jpeg_error(state);
  }
}

jpeg_error_mgr* throwing(jpeg_error_mgr& errors) {
  jpeg_std_error(&errors);
  errors.error_exit = throw_jpeg_error;
  errors.emit_message = judge_jpeg_warning;
  return &errors;
}

// As Adobe writes them and Pillow reads them, the inks are inverted.
void cmyk_to_rgb(Image& image) {
  for (std::size_t i = 0; i < image.pixels.size(); i += 4) {
    const int white = image.pixels[i + 3];
    for (std::size_t c = i; c < i + 3; ++c) {
      image.pixels[c] = (image.pixels[c] * white + 127) / 255;
    }
  }
  drop_channels(image, 3);
}

}  // namespace

JpegDecoder::JpegDecoder(ByteSpan file) {
  state_.err = throwing(errors_);
  jpeg_create_decompress(&state_);
  progress_.progress_monitor = [](j_common_ptr state) {
    if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMostScans) {
      throw Damage("it has more than {} scans", kMostScans);
    }
  };
  state_.progress = &progress_;
  try {
    jpeg_mem_src(&state_, file.data(), file.size());
    jpeg_read_header(&state_, TRUE);
    require_possible_size(state_.image_height, state_.image_width);
    if (state_.out_color_space == JCS_UNKNOWN) {
      throw Damage("it has {} channels of no known colour space", state_.num_components);
    }
  } catch (...) {
    jpeg_destroy_decompress(&state_);
    throw;
  }
}

JpegDecoder::~JpegDecoder() { jpeg_destroy_decompress(&state_); }

Shape JpegDecoder::shape() const {
  return {1, static_cast<int>(state_.image_height), static_cast<int>(state_.image_width),
          state_.num_components == 1 ? 1 : 3};
}

ImageView JpegDecoder::decode(const Box& box, int shrink, Image& buffer) {
  state_.scale_denom = shrink;
  jpeg_start_decompress(&state_);
  // With a margin, the chroma at the box's edges is interpolated as in the whole image.
  constexpr int kMargin = 4;
  JDIMENSION left = std::max(box.left - kMargin, 0);
  JDIMENSION width =
      std::min<JDIMENSION>(box.left + box.width + kMargin, state_.output_width) - left;
  if (width < state_.output_width) {
    jpeg_crop_scanline(&state_, &left, &width);  // widens it to whole blocks
  }
  if (box.top > 0) {
    jpeg_skip_scanlines(&state_, box.top);
  }
  buffer.reshape(box.height, width, state_.output_components);
  for (int y = 0; y < box.height;) {
    std::array<JSAMPROW, 4> rows{};
    const int count = std::min<int>(rows.size(), box.height - y);
    for (int i = 0; i < count; ++i) {
      rows[i] = buffer.row(y + i);
    }
    const JDIMENSION got = jpeg_read_scanlines(&state_, rows.data(), count);
    if (got == 0) {
      throw Damage("it is cut short");
    }
    y += static_cast<int>(got);
  }
  if (buffer.shape.c == 4) {
    cmyk_to_rgb(buffer);
  }
  return buffer.view().crop({0, box.left - static_cast<int>(left), box.height, box.width});
}

ImageView JpegDecoder::decode_all(Image& buffer) {
  return decode({0, 0, shape().h, shape().w}, 1, buffer);
}

Bytes encode_jpeg(const ImageView& image, int quality) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct state{};
  state.err = throwing(errors);
  jpeg_create_compress(&state);
  const std::unique_ptr<jpeg_compress_struct, void (*)(j_compress_ptr)> owner(
      &state, jpeg_destroy_compress);
  unsigned char* memory = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&state, &memory, &size);
  state.image_height = image.shape.h;
  state.image_width = image.shape.w;
  state.input_components = image.shape.c;
  state.in_color_space = image.shape.c == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, quality, TRUE);
  state.optimize_coding = TRUE;
  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < image.shape.h; ++y) {
    auto* row = const_cast<JSAMPROW>(image.at(y));
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  Bytes file(memory, memory + size);
  std::free(memory);
  return file;
}

}  // namespace convoy
