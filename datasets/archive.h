// Reads tar and zip archives, compressed or not. Members are never written out under their names.
#pragma once

#include "pack/blob.h"

namespace convoy {

struct Member {
  std::string path;  // without empty or . parts
  Blob blob;
};

// Its files, in order. A compressed archive is unpacked into one nameless file in `scratch`.
std::vector<Member> read_archive(const Blob& archive, const Path& scratch,
                                 const std::function<void()>& tick);

}  // namespace convoy
