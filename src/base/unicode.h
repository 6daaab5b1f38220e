// From bytes to UTF-8 text, by iconv. Nothing here guesses an encoding.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace convoy {

inline constexpr const char* kUtf8 = "UTF-8";

// A file is not in the encoding that it was taken for. The message names --encoding.
class EncodingError : public InputError {
 public:
  using InputError::InputError;
};

bool is_encoding(const std::string& name);
bool is_utf8(std::string_view bytes);

// A file's text, with \n for line ends. It is in `encoding`, unless it starts with a byte-order
// mark. `name` is the file's, for the message.
std::string decode_text(std::string_view file, const std::string& name,
                        const std::string& encoding = kUtf8);

// A name that is bytes to its source, as a file's is. One that is text already stays as it is, and
// so does one that is not in `encoding`.
std::string decode_name(std::string_view name, const std::string& encoding);

// These two spell out what is no character, as in \xe9.
std::string as_utf8(std::string_view bytes);
std::string from_utf32(std::u32string_view letters);

}  // namespace convoy
