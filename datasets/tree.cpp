#include "datasets/tree.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "data/image/codec.h"
#include "data/shards/manifest.h"
#include "datasets/sorted_names.h"

namespace convoy {
namespace {

constexpr std::ptrdiff_t kDeepest = 64;

// Whether a link leads to a folder that it has been reached through.
bool leads_back(const Path& link, const Path& root, std::string folder) {
  for (std::error_code ignored;; folder = folder_of(folder)) {
    const Path way = std::filesystem::canonical(root / folder, ignored)
                         .lexically_relative(std::filesystem::canonical(link, ignored));
    if (!way.empty() && *way.begin() != "..") {
      return true;
    }
    if (folder.empty()) {
      return false;
    }
  }
}

void require_listed(const std::string& folder, const std::error_code& error) {
  if (error) {
    throw InputError("cannot list {}: {}; check its permissions", folder, error.message());
  }
}

// A run's folder may lie in its source, and has tables and pictures of its own.
void drop_what_training_wrote(Listing& listing) {
  constexpr std::string_view kWritten[] = {
      "metrics.jsonl", "jobs.jsonl",  "metrics.csv", "evaluation.json", "save-now", "wandb.json",
      "checkpoints",   "tensorboard", "ranks",       "engines",         "wandb",    "evaluations"};
  const auto is_written = [&](const std::string& name) {
    return std::ranges::count(kWritten, name) > 0;
  };
  if (std::ranges::count(listing.files, kWritten[0]) +
          std::ranges::count(listing.files, kWritten[1]) >
      0) {
    listing.litter += static_cast<int>(std::erase_if(listing.files, is_written) +
                                       std::erase_if(listing.folders, is_written));
  }
}

}  // namespace

bool matches_any(std::span<const std::string> patterns, const std::string& path) {
  return std::ranges::any_of(patterns, [&](std::string pattern) {
    pattern.erase(pattern.find_last_not_of('/') + 1);
    const bool is_path = pattern.find('/') != std::string::npos;
    const std::string subject = pattern.starts_with("./") ? "./" + path
                                : is_path                 ? path
                                                          : base_name(path);
    return ::fnmatch(pattern.c_str(), subject.c_str(), FNM_PATHNAME) == 0;
  });
}

std::string pattern_for(const std::string& path) {
  std::string pattern = path.find('/') == std::string::npos ? "./" : "";
  for (const char letter : path) {
    const bool is_special = std::string_view("*?[\\").find(letter) != std::string_view::npos;
    pattern +=
        is_special ? std::string{'\\', letter} : std::string(1, letter == ',' ? '?' : letter);
  }
  return pattern;
}

bool is_litter(const std::string& name) {
  const std::string lower = lower_case(name);
  return name.starts_with('.') || name == "__MACOSX" || name == "__pycache__" || name == "@eaDir" ||
         lower == "thumbs.db" || lower == "desktop.ini" || name == kPartsFolder;
}

Tree::Tree(std::string name, std::vector<Member> members) : name_(std::move(name)) {
  for (Member& member : members) {
    members_[std::move(member.path)] = std::move(member.blob);  // as in tar, the last one wins
  }
}

std::string Tree::name(const std::string& path) const {
  if (const auto member = members_.find(path); member != members_.end()) {
    return member->second.name();
  }
  return printable(path.empty() ? name_ : (Path(name_) / path).string());
}

void Tree::add_entry(const std::filesystem::directory_entry& entry, const std::string& folder,
                     Listing& listing) const {
  std::string own = entry.path().filename();
  if (std::error_code ignored; is_litter(own) || own == "lost+found") {
    ++listing.litter;
  } else if (entry.is_regular_file(ignored)) {
    listing.files.push_back(std::move(own));
  } else if (entry.is_directory(ignored) &&
             !(entry.is_symlink() && leads_back(entry, root_, folder))) {
    listing.folders.push_back(std::move(own));
  } else if (entry.is_symlink() && !path_exists(entry)) {
    (has_image_extension(own) ? listing.files : listing.dangling).push_back(std::move(own));
  } else {
    listing.broken.push_back(std::move(own));
  }
}

Listing Tree::list_on_disk(const std::string& folder) const {
  Listing listing;
  std::error_code error;
  for (const auto& entry : list_folder(root_ / folder, error)) {
    add_entry(entry, folder, listing);
  }
  require_listed(name(folder), error);
  return listing;
}

void Tree::stream(const std::string& folder,
                  const std::function<void(const std::string&)>& use) const {
  require_shallow(folder);
  SortedNames names;  // with a letter in front, which puts the files before the folders
  std::error_code error;
  for (std::filesystem::directory_iterator at(root_ / folder, error); !error && at != end(at);
       at.increment(error)) {
    Listing one;
    add_entry(*at, folder, one);
    if (!one.dangling.empty()) {
      require_live_link(*at);
    } else if (!one.files.empty() || !one.folders.empty()) {
      names.add(one.files.empty() ? "b" + one.folders.front() : "a" + one.files.front());
    }
    count_progress();
  }
  require_listed(name(folder), error);
  names.for_each([&](const std::string& own) {
    const std::string path = below(folder, own.substr(1));
    own.front() == 'a' ? use(path) : stream(path, use);
  });
}

void Tree::require_shallow(const std::string& folder) const {
  if (std::ranges::count(folder, '/') >= kDeepest) {
    throw InputError("{} nests folders more than {} deep; give a folder further down", name(),
                     kDeepest);
  }
}

Listing Tree::list(const std::string& folder) const {
  Listing listing = root_.empty() ? Listing() : list_on_disk(folder);
  const std::string prefix = below(folder, "");
  for (auto at = members_.lower_bound(prefix);
       at != members_.end() && at->first.starts_with(prefix);) {
    const std::size_t slash = at->first.find('/', prefix.size());
    const std::string own = at->first.substr(prefix.size(), slash - prefix.size());
    const bool is_file = slash == std::string::npos;
    if (own == "..") {
      listing.broken.push_back(own);
    } else if (is_litter(own) || own.empty()) {
      ++listing.litter;
    } else {
      (is_file ? listing.files : listing.folders).push_back(own);
    }
    at = is_file ? std::next(at) : members_.lower_bound(prefix + own + static_cast<char>('/' + 1));
  }
  drop_what_training_wrote(listing);
  for (auto* names : {&listing.files, &listing.folders, &listing.dangling}) {
    for (const std::string& pattern : ignored_) {
      const std::size_t count = std::erase_if(*names, [&](const std::string& name) {
        return matches_any({&pattern, 1}, below(folder, name));
      });
      listing.ignored_by.insert(listing.ignored_by.end(), count, pattern);
    }
  }
  std::ranges::sort(listing.files);
  std::ranges::sort(listing.folders);
  std::ranges::sort(listing.dangling);
  return listing;
}

void Tree::walk(const std::string& folder, const Visit& visit) const {
  search(folder, [&](const std::string& inner, const Listing& listing) {
    for (const std::string& link : listing.dangling) {
      require_live_link(root_ / inner / link);
    }
    visit(inner, listing);
  });
}

void Tree::search(const std::string& folder, const Visit& visit) const {
  require_shallow(folder);
  const Listing listing = list(folder);
  visit(folder, listing);
  for (const std::string& inner : listing.folders) {
    search(below(folder, inner), visit);
  }
}

bool Tree::has_file(const std::string& path) const {
  return root_.empty() ? members_.contains(path)
                       : type_of_file(root_ / path) == std::filesystem::file_type::regular;
}

Blob Tree::blob(const std::string& path) const {
  return root_.empty() ? members_.at(path) : Blob(root_ / path, on_open_);
}

}  // namespace convoy
