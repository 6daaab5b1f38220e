// The parts of text.h that know of encodings.
#include <fmt/format.h>

#include <bit>

#include "base/text.h"

namespace convoy {
namespace {

bool is_utf8(std::string_view text) {
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<std::uint8_t>(text[at++]);
    const int length = std::countl_one(lead);
    if (length == 1 || length > 4) {
      return false;
    }
    char32_t letter = lead & 0x7f >> length;
    for (int i = 1; i < length; ++i) {
      if (at == text.size() || (text[at] & 0xc0) != 0x80) {
        return false;
      }
      letter = letter << 6 | (text[at++] & 0x3f);
    }
    if (letter < kLeast[length] || letter > 0x10ffff || (letter >= 0xd800 && letter < 0xe000)) {
      return false;
    }
  }
  return true;
}

std::string from_utf16(std::string_view file, bool big_endian) {
  std::string text;
  char32_t high = 0;
  for (std::size_t at = 0; at + 1 < file.size(); at += 2) {
    const auto byte = [&](bool second) {
      return static_cast<std::uint8_t>(file[at + (second ? 1 : 0)]);
    };
    const char32_t unit = byte(!big_endian) << 8 | byte(big_endian);
    if (unit >= 0xd800 && unit < 0xdc00) {
      high = unit - 0xd800;
    } else {
      append_utf8(
          text, unit >= 0xdc00 && unit < 0xe000 ? 0x10000 + (high << 10) + (unit - 0xdc00) : unit);
    }
  }
  return text;
}

}  // namespace

void append_utf8(std::string& text, char32_t letter) {
  const int more = letter < 0x80 ? 0 : letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? letter : 0xff80 >> more | letter >> 6 * more);
  for (int i = more - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (letter >> 6 * i & 0x3f));
  }
}

std::string as_utf8(std::string_view text) {
  if (is_utf8(text)) {
    return std::string(text);
  }
  constexpr std::u32string_view kFrom80 = U"€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ";
  std::string converted;
  for (const std::uint8_t byte : text) {
    append_utf8(converted, byte >= 0x80 && byte < 0xa0 ? kFrom80[byte - 0x80] : byte);
  }
  return converted;
}

std::string decode_text(std::string_view file) {
  const std::string_view start = file.substr(0, 2);
  const bool big_endian = start == "\xfe\xff" || start.starts_with('\0');
  const bool wide = big_endian || start == "\xff\xfe" || start.ends_with('\0');
  const std::string decoded = wide ? from_utf16(file, big_endian) : as_utf8(file);
  std::string_view rest = decoded;
  while (rest.starts_with("\xef\xbb\xbf")) {
    rest.remove_prefix(3);
  }
  std::string text;
  for (char before = 0; const char letter : rest) {
    if ((letter != '\n' || before != '\r') && letter != '\x1a' && letter != '\0') {
      text += letter == '\r' ? '\n' : letter;
    }
    before = letter;
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const std::uint8_t byte : as_utf8(text)) {
    const bool c1 = byte < 0xa0 && byte >= 0x80 && shown.ends_with('\xc2');
    if (c1) {
      shown.pop_back();
    }
    shown += c1 || byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte)
                                              : std::string(1, static_cast<char>(byte));
  }
  return shown;
}

}  // namespace convoy
