// Which texts may become part of an address on the hub, or of a path in its cache.
#pragma once

#include <string_view>

namespace convoy {

// Letters and digits, with single dots, hyphens and underscores among them.
bool is_plain_name(std::string_view text);
bool is_hex(std::string_view text, std::size_t digits);

}  // namespace convoy
