#include "data/shards/hdf5_file.h"

#include <hdf5.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace convoy {
namespace {

static_assert(std::is_same_v<hid_t, std::int64_t>);

// Far above any real class list or attribute, and below what would exhaust memory.
constexpr hssize_t kMostSmallElements = 1 << 24;

hid_t native_type(DType type) {
  switch (type) {
    case DType::u8:
      return H5T_NATIVE_UINT8;
    case DType::u16:
      return H5T_NATIVE_UINT16;
    case DType::i16:
      return H5T_NATIVE_INT16;
    case DType::i32:
      return H5T_NATIVE_INT32;
    case DType::i64:
      return H5T_NATIVE_INT64;
    case DType::f32:
      return H5T_NATIVE_FLOAT;
    case DType::f64:
      return H5T_NATIVE_DOUBLE;
    default:
      throw Error("shards hold no {} arrays", name_of(type));
  }
}

struct Cause {
  std::string text = "it is not as a shard has it";
  int code = 0;  // the errno of a system call that failed
};

// The deepest entry of HDF5's error stack names the cause. Its file driver gives errno in words.
Cause cause_of_failure() {
  Cause cause;
  const auto look = [](unsigned position, const H5E_error2_t* error, void* out) -> herr_t {
    constexpr std::string_view kKey = "errno = ";
    Cause& found = *static_cast<Cause*>(out);
    const std::string text = error->desc != nullptr ? error->desc : found.text;
    found.text = position == 0 ? text : found.text;
    if (const std::size_t at = text.find(kKey); at != std::string::npos && found.code == 0) {
      std::from_chars(&text[at + kKey.size()], text.data() + text.size(), found.code);
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, look, &cause);
  std::erase(cause.text, '\n');
  return cause;
}

hssize_t small_count(hid_t space) {
  const hssize_t count = H5Sget_simple_extent_npoints(space);
  return count <= kMostSmallElements ? count : -1;
}

}  // namespace

// Owns any kind of HDF5 identifier.
class Hdf5File::Id {
 public:
  explicit Id(hid_t id) : id_(id) {}
  Id(const Id&) = delete;
  Id& operator=(const Id&) = delete;
  ~Id() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

template <class Result>
Result Hdf5File::checked(Result result, const std::string& what) const {
  if (result >= 0) {
    count_progress();
    return result;
  }
  const auto [reason, code] = cause_of_failure();
  // A damaged file can send HDF5 to an impossible address, which is EINVAL or EOVERFLOW.
  if (reason.find("read failed") != std::string::npos && !writing_ && code != 0 && code != EINVAL &&
      code != EOVERFLOW && code != EISDIR) {
    throw StorageFault(fmt::format("cannot read {}: {}", name_.empty() ? path_.string() : name_,
                                   std::generic_category().message(code)));
  }
  if (is_storage_fault(code) || code == EMFILE) {
    throw_for_errno(code,
                    fmt::format("cannot {} {}", writing_ ? "write" : "read",
                                name_.empty() ? path_.string() : name_),
                    "");
  }
  if (writing_) {
    throw Error("cannot write {} of {} ({}); check the folder's free space and quota", what,
                path_.string(), reason);
  }
  if (!name_.empty()) {
    throw InputError(
        "cannot read {} of {} ({}); copy the file again, or save it without compression "
        "or with gzip",
        what, name_, reason);
  }
  throw DamagedShard(path_, fmt::format("cannot read {} ({})", what, reason));
}

Hdf5File::Id Hdf5File::own(hid_t id, const std::string& what) const {
  return Id(checked(id, what));
}

Hdf5File Hdf5File::open(const Path& path, const std::string& name) { return {path, false, name}; }

Hdf5File Hdf5File::create(const Path& path) { return {path, true, ""}; }

Hdf5File::Hdf5File(Path path, bool writing, std::string name)
    : path_(std::move(path)), writing_(writing), name_(std::move(name)) {
  H5dont_atexit();  // its clean-up crashes on a file that could not be flushed
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Id access = own(H5Pcreate(H5P_FILE_ACCESS), "the header");
  checked(H5Pset_file_locking(access, false, true), "the header");
  file_ = checked(writing ? H5Fcreate(path_.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access)
                          : H5Fopen(path_.c_str(), H5F_ACC_RDONLY, access),
                  "the header");
}

Hdf5File::~Hdf5File() { H5Fclose(file_); }

bool Hdf5File::has(const std::string& name) const {
  return checked(H5Lexists(file_, name.c_str(), H5P_DEFAULT), name) > 0;
}

Hdf5File::Array Hdf5File::describe(const std::string& name) const {
  const Id dataset = own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT), name);
  const Id space = own(H5Dget_space(dataset), name);
  const Id type = own(H5Dget_type(dataset), name);
  std::vector<hsize_t> dims(checked(H5Sget_simple_extent_ndims(space), name));
  checked(H5Sget_simple_extent_dims(space, dims.data(), nullptr), name);
  const haddr_t offset = H5Dget_offset(dataset);
  Array array{.dims = {dims.begin(), dims.end()}};
  if (offset != HADDR_UNDEF) {
    array.offset = offset;
  }
  const H5T_class_t family = H5Tget_class(type);
  if (family == H5T_INTEGER && H5Tget_size(type) == 1 && H5Tget_sign(type) == H5T_SGN_NONE) {
    array.kind = Kind::bytes;
  } else if (family == H5T_INTEGER || family == H5T_FLOAT || family == H5T_ENUM) {
    array.kind = Kind::numbers;
    array.whole = family != H5T_FLOAT;
    const std::size_t size = H5Tget_size(type);
    if (!array.whole) {
      array.type = size == 2 ? DType::f16 : size == 4 ? DType::f32 : DType::f64;
    } else if (size <= 2) {
      array.type = H5Tget_sign(type) == H5T_SGN_NONE ? DType::u16 : DType::i16;
    }
  } else if (family == H5T_STRING) {
    array.kind = Kind::strings;
  }
  const Id properties = own(H5Dget_create_plist(dataset), name);
  if (hsize_t rows = 1;
      H5Pget_layout(properties) == H5D_CHUNKED && H5Pget_chunk(properties, 1, &rows) > 0) {
    array.chunk_rows = std::max<hsize_t>(rows, 1);
  }
  return array;
}

std::vector<std::string> Hdf5File::list_arrays() const {
  struct Contents {
    std::vector<std::string> arrays;
    std::string dead_link;
  } contents;
  const auto visit = [](hid_t group, const char* name, const H5L_info_t* link,
                        void* out) -> herr_t {
    auto& found = *static_cast<Contents*>(out);
    if (link->type == H5L_TYPE_HARD) {
      if (H5Iget_type(Id(H5Oopen(group, name, H5P_DEFAULT))) == H5I_DATASET) {
        found.arrays.emplace_back(name);
      }
    } else if (link->type != H5L_TYPE_SOFT || H5Oexists_by_name(group, name, H5P_DEFAULT) <= 0) {
      found.dead_link = name;
    }
    return 0;
  };
  checked(H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, visit, &contents), "the contents");
  if (!contents.dead_link.empty()) {
    throw InputError(
        "{} in {} is a link that leads nowhere, or to another file; copy its data in, or remove it",
        printable(contents.dead_link), name_);
  }
  return contents.arrays;
}

template <class Transfer>
void Hdf5File::transfer_rows(const std::string& name, std::uint64_t first, std::uint64_t count,
                             Transfer transfer) const {
  const std::vector<std::uint64_t> dims = describe(name).dims;
  std::vector<hsize_t> start(dims.size());
  std::vector<hsize_t> extents(dims.begin(), dims.end());
  start.at(0) = first;
  extents[0] = count;
  const Id dataset = own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT), name);
  const Id theirs = own(H5Dget_space(dataset), name);
  checked(
      H5Sselect_hyperslab(theirs, H5S_SELECT_SET, start.data(), nullptr, extents.data(), nullptr),
      name);
  const Id ours =
      own(H5Screate_simple(static_cast<int>(dims.size()), extents.data(), nullptr), name);
  checked(transfer(dataset, ours, theirs), name);
}

void Hdf5File::read_rows(const std::string& name, std::uint64_t first, std::uint64_t count,
                         DType type, void* values) const {
  transfer_rows(name, first, count, [&](hid_t dataset, hid_t ours, hid_t theirs) {
    return H5Dread(dataset, native_type(type), ours, theirs, H5P_DEFAULT, values);
  });
}

void Hdf5File::append_rows(const std::string& name, hid_t type, std::uint64_t rows,
                           std::optional<std::uint64_t> width, const void* values) {
  constexpr hsize_t kChunkValues = 1 << 12;
  const int rank = width ? 2 : 1;
  std::array<hsize_t, 2> extents = {0, width.value_or(1)};
  if (!has(name)) {
    const std::array<hsize_t, 2> most = {H5S_UNLIMITED, extents[1]};
    const std::array<hsize_t, 2> chunk = {ceil_div(kChunkValues, extents[1]), extents[1]};
    const Id properties = own(H5Pcreate(H5P_DATASET_CREATE), name);
    checked(H5Pset_obj_track_times(properties, false), name);
    checked(H5Pset_chunk(properties, rank, chunk.data()), name);
    const Id space = own(H5Screate_simple(rank, extents.data(), most.data()), name);
    own(H5Dcreate2(file_, name.c_str(), type, space, H5P_DEFAULT, properties, H5P_DEFAULT), name);
  }
  const std::uint64_t first = describe(name).dims.front();
  extents[0] = first + rows;
  checked(H5Dset_extent(own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT), name), extents.data()),
          name);
  if (rows > 0) {
    transfer_rows(name, first, rows, [&](hid_t dataset, hid_t ours, hid_t theirs) {
      return H5Dwrite(dataset, type, ours, theirs, H5P_DEFAULT, values);
    });
  }
}

void Hdf5File::append(const std::string& name, DType type, std::uint64_t rows,
                      std::optional<std::uint64_t> width, const void* values) {
  append_rows(name, native_type(type), rows, width, values);
}

void Hdf5File::read(const std::string& name, DType type, void* values) const {
  const Id dataset = own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT), name);
  checked(H5Dread(dataset, native_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values), name);
}

std::vector<std::string> Hdf5File::read_strings(const std::string& name) const {
  const Id dataset = own(H5Dopen2(file_, name.c_str(), H5P_DEFAULT), name);
  const Id type = own(H5Dget_type(dataset), name);
  checked(H5Tget_class(type) == H5T_STRING ? 0 : -1, name);
  const std::size_t count = checked(small_count(own(H5Dget_space(dataset), name)), name);
  std::vector<std::string> strings;
  strings.reserve(count);
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    checked(
        H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<void*>(pointers.data())),
        name);
    for (char* pointer : pointers) {
      strings.emplace_back(pointer != nullptr ? pointer : "");
      H5free_memory(pointer);
    }
    return strings;
  }
  const std::size_t width = H5Tget_size(type);
  checked(width * count <= std::size_t{1} << 30 ? 0 : -1, name);
  std::vector<char> letters(count * width);
  checked(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, letters.data()), name);
  for (std::size_t at = 0; at < letters.size(); at += width) {
    strings.emplace_back(&letters[at], ::strnlen(&letters[at], width));
  }
  return strings;
}

std::vector<double> Hdf5File::attribute(const std::string& name) const {
  if (checked(H5Aexists(file_, name.c_str()), name) == 0) {
    return {};
  }
  const Id attribute = own(H5Aopen(file_, name.c_str(), H5P_DEFAULT), name);
  std::vector<double> values(checked(small_count(own(H5Aget_space(attribute), name)), name));
  checked(H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()), name);
  return values;
}

void Hdf5File::write_array(const std::string& name, hid_t type, std::span<const std::uint64_t> dims,
                           const void* values) {
  const std::vector<hsize_t> extents(dims.begin(), dims.end());
  const Id space =
      own(H5Screate_simple(static_cast<int>(dims.size()), extents.data(), nullptr), name);
  // Without time stamps, the same source always packs to the same bytes.
  const Id properties = own(H5Pcreate(H5P_DATASET_CREATE), name);
  checked(H5Pset_obj_track_times(properties, false), name);
  if (values == nullptr && H5Sget_simple_extent_npoints(space) > 0) {
    checked(H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY), name);
    checked(H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER), name);
  }
  const Id dataset =
      own(H5Dcreate2(file_, name.c_str(), type, space, H5P_DEFAULT, properties, H5P_DEFAULT), name);
  if (values != nullptr) {
    checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), name);
  }
}

std::uint64_t Hdf5File::offset_of(const std::string& name) const {
  return checked(static_cast<std::int64_t>(describe(name).offset.value_or(-1)), name);
}

void Hdf5File::write_padded_strings(const std::string& name, std::string_view letters,
                                    std::size_t width) {
  const Id type = own(H5Tcopy(H5T_C_S1), name);
  checked(H5Tset_size(type, width), name);
  checked(H5Tset_strpad(type, H5T_STR_NULLPAD), name);
  checked(H5Tset_cset(type, H5T_CSET_UTF8), name);
  const std::uint64_t count = letters.size() / width;
  write_array(name, type, {&count, 1}, &letters.front());
}

void Hdf5File::write(const std::string& name, DType type, std::span<const std::uint64_t> dims,
                     const void* values) {
  write_array(name, native_type(type), dims, values);
}

template <class Write>
void Hdf5File::with_strings(const std::string& name, std::span<const std::string> strings,
                            Write write) {
  const Id type = own(H5Tcopy(H5T_C_S1), name);
  checked(H5Tset_size(type, H5T_VARIABLE), name);
  checked(H5Tset_cset(type, H5T_CSET_UTF8), name);
  std::vector<const char*> pointers;
  for (const std::string& text : strings) {
    pointers.push_back(text.c_str());
  }
  write(type, strings.size(), static_cast<const void*>(pointers.data()));
}

void Hdf5File::write_strings(const std::string& name, std::span<const std::string> strings) {
  with_strings(name, strings, [&](hid_t type, std::uint64_t count, const void* pointers) {
    write_array(name, type, {&count, 1}, pointers);
  });
}

void Hdf5File::append(const std::string& name, std::span<const std::string> strings) {
  with_strings(name, strings, [&](hid_t type, std::uint64_t count, const void* pointers) {
    append_rows(name, type, count, std::nullopt, pointers);
  });
}

void Hdf5File::write_attribute(const std::string& name, DType type, const Id& space,
                               const void* values) {
  const Id attribute = own(
      H5Acreate2(file_, name.c_str(), native_type(type), space, H5P_DEFAULT, H5P_DEFAULT), name);
  checked(H5Awrite(attribute, native_type(type), values), name);
}

void Hdf5File::set_attribute(const std::string& name, std::int64_t value) {
  write_attribute(name, DType::i64, own(H5Screate(H5S_SCALAR), name), &value);
}

void Hdf5File::set_attribute(const std::string& name, std::span<const double> values) {
  const hsize_t count = values.size();
  write_attribute(name, DType::f64, own(H5Screate_simple(1, &count, nullptr), name), values.data());
}

void Hdf5File::flush() { checked(H5Fflush(file_, H5F_SCOPE_LOCAL), "the end"); }

void Hdf5File::close() {
  flush();
  checked(H5Fclose(std::exchange(file_, -1)), "the end");
}

}  // namespace convoy
