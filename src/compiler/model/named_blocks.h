// The types that a model file's layers may have: Convoy's own, and the file's [blocks.NAME].
#pragma once

#include "compiler/nodes/kinds.h"

namespace convoy {

// Null for any other type, such as a container or a named block.
const LayerKind* find_kind(const std::string& type);
bool is_container(const std::string& type);

class NamedBlocks {
 public:
  // Refuses a block that hides a type, and defaults that nothing takes.
  NamedBlocks(const Entry& top, const std::string& source);

  // The definition of the entry's type. Refuses an unknown type, and keys that it has no use for.
  const toml::table& used_by(const Entry& entry) const;

 private:
  const toml::table* blocks_;  // null if the file has none
};

}  // namespace convoy
