#include "base/storage.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

namespace convoy {
namespace {

std::atomic<std::uint64_t> progress_on_files = 0;

void throw_if_storage_fault(const std::error_code& error, const Path& path) {
  if (is_storage_fault(error.value())) {
    throw StorageFault(fmt::format("cannot reach {}: {}", path.string(), error.message()));
  }
}

}  // namespace

bool is_storage_fault(int code) {
  constexpr int kCodes[] = {EIO,        ESTALE,    ESHUTDOWN,    ETIMEDOUT,   EAGAIN,
                            ENOTCONN,   EHOSTDOWN, EHOSTUNREACH, ENETDOWN,    ENETUNREACH,
                            ECONNRESET, EREMOTEIO, ECONNABORTED, ECONNREFUSED};
  return std::ranges::count(kCodes, code) > 0;
}

void throw_for_errno(int code, const std::string& what, const std::string& remedy) {
  const std::string failure = fmt::format("{}: {}", what, std::generic_category().message(code));
  if (is_storage_fault(code)) {
    throw StorageFault(failure);
  }
  switch (code) {
    case EMFILE:
    case ENFILE:
      throw Error("{}; raise `ulimit -n`", failure);
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      throw Error("{}; check the free space and the quota", failure);
    case ENOMEM:
      throw Error("{}; ask for more memory", failure);
    default:
      throw InputError("{}; {}", failure, remedy);
  }
}

std::filesystem::file_type type_of_file(const Path& path) {
  return retrying([&] {
    std::error_code error;
    const std::filesystem::file_type type = std::filesystem::status(path, error).type();
    throw_if_storage_fault(error, path);
    return error ? std::filesystem::file_type::not_found : type;
  });
}

bool path_exists(const Path& path) {
  return type_of_file(path) != std::filesystem::file_type::not_found;
}

bool is_folder(const Path& path) {
  return type_of_file(path) == std::filesystem::file_type::directory;
}

std::vector<std::filesystem::directory_entry> list_folder(const Path& folder,
                                                          std::error_code& error) {
  return retrying([&] {
    std::vector<std::filesystem::directory_entry> entries;
    for (std::filesystem::directory_iterator at(folder, error); !error && at != end(at);
         at.increment(error)) {
      entries.push_back(*at);
      count_progress();
    }
    throw_if_storage_fault(error, folder);
    return entries;
  });
}

Path real_path(const Path& path) {
  std::error_code error;
  const Path whole = std::filesystem::absolute(path, error);
  const Path real = std::filesystem::weakly_canonical(whole, error);
  return error ? whole : real;
}

void count_progress() { progress_on_files.fetch_add(1, std::memory_order_relaxed); }

std::uint64_t counted_progress() { return progress_on_files.load(std::memory_order_relaxed); }

std::int64_t raise_open_file_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  const rlim_t now = ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
  return static_cast<std::int64_t>(std::min<rlim_t>(now, INT32_MAX));
}

}  // namespace convoy
