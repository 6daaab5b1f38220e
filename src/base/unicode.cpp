#include "base/unicode.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "base/text.h"

namespace convoy {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

// Null for an unknown encoding.
Converter open_converter(const std::string& encoding) {
  iconv_t converter = ::iconv_open(kUtf8, encoding.c_str());
  return {reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter, ::iconv_close};
}

// Takes from the front of `bytes` all that is text.
std::string take_text(std::string_view& bytes, const std::string& encoding) {
  const Converter converter = open_converter(encoding);
  if (!converter) {
    throw Error("this system's iconv lacks {}; install glibc's gconv modules", encoding);
  }
  std::string text;
  std::array<char, 1024> piece{};
  char* in = const_cast<char*>(bytes.data());
  std::size_t left = bytes.size();
  const auto convert = [&](char** from) {
    char* out = piece.data();
    std::size_t room = piece.size();
    const bool is_full =
        ::iconv(converter.get(), from, &left, &out, &room) == SIZE_MAX && errno == E2BIG;
    text.append(piece.data(), out);
    return is_full;
  };
  while (convert(&in)) {
  }
  convert(nullptr);  // a last letter may be waiting for accents
  bytes.remove_prefix(bytes.size() - left);
  return text;
}

std::string spelled_out(std::string_view bytes, const std::string& encoding, std::size_t unit) {
  std::string text = take_text(bytes, encoding);
  while (!bytes.empty()) {
    for (const std::uint8_t byte : bytes.substr(0, unit)) {
      text += fmt::format("\\x{:02x}", byte);
    }
    bytes.remove_prefix(unit);
    text += take_text(bytes, encoding);
  }
  return text;
}

}  // namespace

bool is_encoding(const std::string& name) { return open_converter(name) != nullptr; }

bool is_utf8(std::string_view bytes) {
  take_text(bytes, kUtf8);
  return bytes.empty();
}

std::string decode_text(std::string_view file, const std::string& name,
                        const std::string& encoding) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  const bool is_wide = file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff");
  const std::string from = is_wide ? "UTF-16" : file.starts_with(kMark) ? kUtf8 : encoding;
  const std::string decoded = take_text(file, from);

  std::string_view rest = decoded;
  while (rest.starts_with(kMark)) {
    rest.remove_prefix(kMark.size());
  }
  std::string text;
  for (char before = 0; const char letter : rest) {
    if ((letter != '\n' || before != '\r') && letter != '\x1a' && letter != '\0') {
      text += letter == '\r' ? '\n' : letter;
    }
    before = letter;
  }
  // UTF-16 without its mark may pass for UTF-8, but has a zero in its first two bytes.
  if (const bool is_cut = !file.empty(); is_cut || rest.find('\0') < 2) {
    throw EncodingError(
        "line {} of {} is not {}; save the file as UTF-8, or say what it is with --encoding, such "
        "as windows-1252 (Excel's in Western Europe), shift_jis or utf-16le",
        is_cut ? std::ranges::count(text, '\n') + 1 : 1, printable(name), from);
  }
  return text;
}

std::string decode_name(std::string_view name, const std::string& encoding) {
  std::string_view rest = name;
  const std::string text = take_text(rest, is_utf8(name) ? kUtf8 : encoding);
  return rest.empty() ? text : std::string(name);
}

std::string as_utf8(std::string_view bytes) { return spelled_out(bytes, kUtf8, 1); }

std::string from_utf32(std::u32string_view letters) {
  return spelled_out(as_text(std::as_bytes(std::span(letters))), "WCHAR_T", sizeof(char32_t));
}

}  // namespace convoy
