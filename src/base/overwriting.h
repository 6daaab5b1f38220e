// The one rule for whether a command may write a path.
#pragma once

#include "base/file.h"

namespace convoy {

// Whether a file that exists is an earlier output of the kind that is about to be written.
using IsEarlierOutput = std::function<bool(const Path&)>;

// A path may be written if nothing is there. What is there is replaced only if it is none of the
// command's `inputs`, is this user's and not write-protected, and is empty or an earlier output.
// Otherwise this throws an InputError that ends with `remedy`. Returns where a link leads.
Path claim_for_writing(const Path& path, std::span<const Path> inputs,
                       const IsEarlierOutput& is_earlier_output, std::string_view remedy);

// For outputs that all start alike. One may have been cut short.
IsEarlierOutput starting_with(std::string_view start);

}  // namespace convoy
