// Reads tar and zip archives, compressed or not. Members are never written out under their names.
#pragma once

#include "datasets/import.h"

namespace convoy {

struct Member {
  std::string path;  // without empty or . parts
  Blob blob;
};

// Its files, in order. A compressed archive is unpacked into one nameless file in the options'
// scratch folder.
std::vector<Member> read_archive(const Blob& archive, const ImportOptions& options);

}  // namespace convoy
