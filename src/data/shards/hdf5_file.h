// The little of HDF5 that shards, importers and saved outputs need: arrays, string lists and
// attributes of the root.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/shards/shard.h"

namespace convoy {

// Not for use from two threads at once. File locking is off: it fails on NFS and Lustre.
class Hdf5File {
 public:
  enum class Kind : std::uint8_t { bytes, numbers, strings, other };
  struct Array {
    std::vector<std::uint64_t> dims;
    Kind kind = Kind::other;
    std::optional<std::uint64_t> offset;  // in the file, if the array is stored in one piece
    std::uint64_t chunk_rows = 1;         // reading fewer at a time would unpack chunks twice
    DType type = DType::f64;              // u16, i16, f16 or f32 if its numbers fit that
    bool whole = false;
  };

  // `name`, if given, is that of a user's file, for messages.
  static Hdf5File open(const Path& path, const std::string& name = "");
  static Hdf5File create(const Path& path);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  bool has(const std::string& name) const;
  // The paths of all arrays. Links to other files are not followed.
  std::vector<std::string> list_arrays() const;
  Array describe(const std::string& name) const;
  // Converts to `type`; `values` must have room for all elements.
  void read(const std::string& name, DType type, void* values) const;
  void read_rows(const std::string& name, std::uint64_t first, std::uint64_t count, DType type,
                 void* values) const;
  std::vector<std::string> read_strings(const std::string& name) const;
  // Empty if there is no such attribute.
  std::vector<double> attribute(const std::string& name) const;

  void write(const std::string& name, DType type, std::span<const std::uint64_t> dims,
             const void* values);
  // These add rows to an array, which the first call makes. Without a width, a row is one value.
  void append(const std::string& name, DType type, std::uint64_t rows,
              std::optional<std::uint64_t> width, const void* values);
  void append(const std::string& name, std::span<const std::string> strings);
  // Of an array that is stored in one piece. Room that write() made from no values may be filled
  // there once the file is closed.
  std::uint64_t offset_of(const std::string& name) const;
  // Each takes `width` bytes of `letters`, and is filled up with zeros.
  void write_padded_strings(const std::string& name, std::string_view letters, std::size_t width);
  void write_strings(const std::string& name, std::span<const std::string> strings);
  void set_attribute(const std::string& name, std::int64_t value);
  void set_attribute(const std::string& name, std::span<const double> values);
  // Reports what the destructor could not, such as a full disk.
  void flush();
  // Flushes, and lets go of the file.
  void close();

 private:
  class Id;

  Hdf5File(Path path, bool writing, std::string name);
  template <class Result>
  Result checked(Result result, const std::string& what) const;
  Id own(std::int64_t id, const std::string& what) const;
  template <class Transfer>
  void transfer_rows(const std::string& name, std::uint64_t first, std::uint64_t count,
                     Transfer transfer) const;
  void write_array(const std::string& name, std::int64_t type, std::span<const std::uint64_t> dims,
                   const void* values);
  void append_rows(const std::string& name, std::int64_t type, std::uint64_t rows,
                   std::optional<std::uint64_t> width, const void* values);
  template <class Write>
  void with_strings(const std::string& name, std::span<const std::string> strings, Write write);
  void write_attribute(const std::string& name, DType type, const Id& space, const void* values);

  Path path_;
  bool writing_;
  std::string name_;
  std::int64_t file_ = -1;
};

}  // namespace convoy
