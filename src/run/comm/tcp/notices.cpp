#include "run/comm/tcp/notices.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

namespace convoy::tcp {
namespace {

// With such names, the next job in the folder clears away what a killed rank 0 left.
Path secret_path(const Path& folder, std::uint64_t number) {
  return pending_name(folder / "convoy-secret", number);
}

Path host_path(const Path& folder, const RendezvousConfig& rendezvous) {
  return pending_name(folder / "convoy-host", std::hash<std::string>{}(rendezvous.job));
}

bool is_private(const File& file) {
  const struct stat facts = file.facts();
  return facts.st_uid == ::geteuid() && (facts.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

// NFS remembers for up to a minute that a folder was absent, but asks its server before making one.
void forget_absence(const Path& folder) {
  Path place;
  for (const Path& part : folder) {
    place /= part;
    if (!path_exists(place) && ::mkdir(place.c_str(), S_IRWXU) == 0) {
      ::rmdir(place.c_str());
      return;
    }
  }
}

std::optional<std::string> read_notice(const RendezvousConfig& rendezvous,
                                       const std::function<Path(const Path&)>& path_in) {
  for (const Path& folder : rendezvous.folders) {
    try {
      if (const File file = File::open(path_in(folder)); is_private(file) && file.size() > 0) {
        std::string text(std::min<std::uint64_t>(file.size(), 256), '\0');
        file.read_at(0, std::as_writable_bytes(std::span(text)));
        return text;
      }
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it may be in the next
    }
  }
  return std::nullopt;
}

}  // namespace

Notices::Notices(const RendezvousConfig& rendezvous) : secret_(rendezvous.secret) {
  if (secret_.empty()) {
    secret_ = fmt::format("{:x} {:x} {:x} {:x}", random_number(), random_number(), random_number(),
                          random_number());
    number_ = random_number();
  }
  for (const Path& folder : rendezvous.folders) {
    if (post_in(folder, rendezvous)) {
      return;
    }
    take_down();
  }
  if (number_ != 0) {
    throw InputError(
        "no folder can keep the job's secret private; set CONVOY_TOKEN to the same long random "
        "text "
        "for every rank");
  }
}

bool Notices::post_in(const Path& folder, const RendezvousConfig& rendezvous) try {
  const bool posts_host = rendezvous.host_is_a_guess;
  if (std::error_code ignored;
      (number_ != 0 || posts_host) && std::filesystem::create_directories(folder, ignored)) {
    new_folder_ = folder;
  }
  return (number_ == 0 || post(secret_path(folder, number_), secret_)) &&
         (!posts_host || post(host_path(folder, rendezvous), rendezvous.own_host));
} catch (const StorageFault&) {
  throw;
} catch (const Error&) {
  return false;
}

bool Notices::post(const Path& path, const std::string& text) {
  ::unlink(path.c_str());
  File file = File::create_private(path);
  files_.push_back(path);
  if (!is_private(file)) {
    return false;
  }
  file.write(text);
  file.sync();
  return true;
}

void Notices::take_down() {
  for (const Path& path : std::exchange(files_, {})) {
    ::unlink(path.c_str());
  }
  ::rmdir(std::exchange(new_folder_, {}).c_str());  // a refused command leaves nothing behind
}

std::optional<std::string> read_secret(const RendezvousConfig& rendezvous, std::uint64_t number) {
  if (!rendezvous.folders.empty()) {
    forget_absence(rendezvous.folders.front());
  }
  return read_notice(rendezvous, [&](const Path& folder) { return secret_path(folder, number); });
}

std::optional<std::string> read_host(const RendezvousConfig& rendezvous) {
  return read_notice(rendezvous, [&](const Path& folder) { return host_path(folder, rendezvous); });
}

}  // namespace convoy::tcp
