#include "compiler/model/tensor_notes.h"

#include "base/text.h"
#include "compiler/model/scope.h"

namespace convoy {
namespace {

// A scalar's is an empty list.
std::vector<std::int64_t> read_dims(const Entry& entry) {
  constexpr int kMostElements = 1 << 30;
  const toml::array* list = entry.find("shape")->as_array();
  if (list != nullptr && list->empty()) {
    return {};
  }
  std::vector<std::int64_t> dims;
  std::int64_t count = 1;
  for (const int size : entry.integers("shape", 0, kMostElements)) {
    if (count *= dims.emplace_back(size); count > kMostElements) {
      entry.refuse(fmt::format("a tensor has at most {} elements", kMostElements), "shape");
    }
  }
  return dims;
}

TensorNote read_note(const Entry& entry, const std::string& key) {
  entry.allow_only({"name", "shape", "aliases", "values", "frozen", "unused"});
  TensorNote note{.name = entry.text("name", key),
                  .aliases = entry.texts("aliases"),
                  .values = entry.numbers("values"),
                  .frozen = entry.flag("frozen", false),
                  .unused = entry.flag("unused", false)};
  if (entry.has("shape")) {
    note.dims = read_dims(entry);
  }
  if (!note.values.empty() && (entry.has("name") || entry.has("aliases") || note.unused)) {
    entry.refuse("a tensor with values is not saved; leave out its name, aliases and unused");
  }
  std::vector<std::string> names = note.aliases;
  names.push_back(note.name);
  for (const std::string& name : names) {
    if (name.empty() || name != printable(name) || is_reserved(name) || name == "__metadata__") {
      entry.refuse(
          fmt::format("a tensor cannot be called '{}'; give plain text that does not start with "
                      "optimizer or ema",
                      printable(name)));
    }
  }
  return note;
}

}  // namespace

TensorNotes read_tensor_notes(const Entry& top, const std::string& source) {
  TensorNotes notes;
  if (!top.has("tensors")) {
    return notes;
  }
  const toml::table* table = top.find("tensors")->as_table();
  if (table == nullptr || (!table->empty() && !table->is_homogeneous(toml::node_type::table))) {
    top.refuse(R"([tensors] has a table for each, such as "conv1.weight" = { frozen = true })",
               "tensors");
  }
  for (const auto& [key, node] : *table) {
    const std::string name(key.str());
    notes[name] = read_note(Entry(node, source), name);
  }
  return notes;
}

}  // namespace convoy
