#include "run/hub/hub.h"

#include "base/file.h"
#include "base/text.h"
#include "run/hub/cache.h"
#include "run/hub/client.h"
#include "run/hub/names.h"

namespace convoy {
namespace {

constexpr const char* kWeightsNames[] = {"model.safetensors", "pytorch_model.bin"};
constexpr const char* kConfigName = "config.json";
constexpr const char* kPreprocessorName = "preprocessor_config.json";
constexpr std::size_t kLargestWeights = std::size_t{8} << 30;
constexpr std::size_t kLargestConfig = std::size_t{64} << 20;
constexpr int kDownloadAttempts = 3;

// transformers keeps the preprocessing in a file of its own, and timm does not.
bool has_preprocessor(std::string_view config) {
  return config.find("\"model_type\"") != std::string_view::npos &&
         config.find("\"pretrained_cfg\"") == std::string_view::npos;
}

// Empty unless the cache has all that describes the weights. timm often leaves them there without
// their config.json, which alone may tell them from another architecture's.
Path cached_weights(const HubCache& cache) {
  const std::string commit = cache.newest_commit();
  const auto is_settled = [&](const char* name) {
    return path_exists(cache.file(commit, name)) || cache.is_known_absent(commit, name);
  };
  if (commit.empty() || !is_settled(kConfigName) ||
      (has_preprocessor(read_text_if_any(cache.file(commit, kConfigName))) &&
       !is_settled(kPreprocessorName))) {
    return {};
  }
  for (const char* name : kWeightsNames) {
    if (path_exists(cache.file(commit, name))) {
      return cache.file(commit, name);
    }
  }
  return {};
}

struct RemoteFile {
  std::string name;
  std::string etag;
  std::optional<std::size_t> size;
  std::string contents;
  enum class Found : std::uint8_t { in_snapshot, as_blob, on_hub } found{};

  bool is(std::string_view bytes) const {
    return bytes.size() == size.value_or(bytes.size()) && matches_etag(bytes, etag);
  }
};

// It keeps all files in memory until all are whole, so that no failure leaves a part of one.
class Fetch {
 public:
  Fetch(const HubName& name, const HubSettings& settings, const HubCache& cache, Logger& logger,
        const std::function<void()>& tick)
      : name_(name), settings_(settings), cache_(cache), logger_(logger), tick_(tick) {}

  Path run() {
    if (!take(kWeightsNames[0], kLargestWeights) && !take(kWeightsNames[1], kLargestWeights)) {
      throw InputError(
          "{} is no path here, and the hub has no model of that name with a {} or a {}; check the "
          "name",
          name_.id(), kWeightsNames[0], kWeightsNames[1]);
    }
    if (take(kConfigName, kLargestConfig) && has_preprocessor(files_.back().contents)) {
      take(kPreprocessorName, kLargestConfig);
    }
    publish();
    return cache_.file(commit_, files_.front().name);
  }

 private:
  std::string path_of(const std::string& file) const {
    return fmt::format("/{}/resolve/main/{}", name_.id(), file);
  }

  void require_success(int status) const {
    if (status == 401 || status == 403) {
      throw InputError(
          "{} is no path here, and the hub has no model of that name that {} may read (status {}); "
          "check the name, or set HF_TOKEN to a token that has access",
          name_.id(), settings_.token.empty() ? "everybody" : "your token", status);
    }
    if (status < 200 || status >= 400) {
      throw Error("the hub answered with status {} for {}; try again later", status, name_.id());
    }
  }

  std::optional<RemoteFile> describe(const std::string& name) {
    const HubAnswer answer = ask_hub(settings_, path_of(name), [&](std::size_t) { tick_(); });
    if (answer.status == 404) {
      return std::nullopt;
    }
    require_success(answer.status);
    const bool is_linked = answer.headers.contains("x-linked-etag");
    std::string etag = answer.header(is_linked ? "x-linked-etag" : "etag");
    etag.erase(0, etag.starts_with("W/") ? 2 : 0);
    std::erase(etag, '"');
    const std::string commit = answer.header("x-repo-commit");
    if (!is_plain_name(etag) || !is_plain_name(commit)) {
      throw InputError(
          "the answer for {} of {} has no ETag and commit such as the hub gives; check HF_ENDPOINT "
          "and any proxy",
          name, name_.id());
    }
    if (!commit_.empty() && commit != commit_) {
      throw Error("{} changed on the hub while it was being fetched; try again", name_.id());
    }
    commit_ = commit;
    const bool is_the_file = answer.status == 200 && !answer.headers.contains("x-linked-size");
    const std::string size = answer.header(is_the_file ? "content-length" : "x-linked-size");
    return RemoteFile{name, etag, parse_number<std::size_t>(size)};
  }

  // False if the model has no such file.
  bool take(const std::string& name, std::size_t most_bytes) {
    std::optional<RemoteFile> described = describe(name);
    if (!described) {
      absent_.push_back(name);
      return false;
    }
    RemoteFile& file = files_.emplace_back(std::move(*described));
    if (file.size > most_bytes) {
      throw InputError("{} of {} is larger than the {} that Convoy fetches; choose another model",
                       name, name_.id(), human_bytes(most_bytes));
    }
    const auto is_at = [&](const Path& path) {
      return path_exists(path) && file.is(file.contents = read_text_if_any(path));
    };
    if (is_at(cache_.file(commit_, name))) {
      file.found = RemoteFile::Found::in_snapshot;
    } else if (is_at(cache_.blob(file.etag))) {
      file.found = RemoteFile::Found::as_blob;
    } else {
      file.found = RemoteFile::Found::on_hub;
      download(file, most_bytes);
    }
    return true;
  }

  void download(RemoteFile& file, std::size_t most_bytes) const {
    const ScopedProgress progress(logger_);
    const std::string phase = fmt::format("fetching {}, KiB", file.name);
    const OnBytes show = [&](std::size_t bytes) {
      tick_();
      progress.show(phase, static_cast<std::int64_t>(bytes >> 10),
                    static_cast<std::int64_t>(file.size.value_or(0) >> 10));
    };
    std::string reason;
    for (int attempt = 0; attempt < kDownloadAttempts; ++attempt) {
      try {
        HubAnswer answer =
            download_from_hub(settings_, path_of(file.name), file.size.value_or(most_bytes), show);
        if (answer.status == 200 && file.is(answer.body)) {
          file.contents = std::move(answer.body);
          return;
        }
        if (answer.status == 401 || answer.status == 403) {
          require_success(answer.status);
        }
        reason = answer.status == 200 ? "what came has not the size and checksum that the hub gave"
                                      : fmt::format("the status was {}", answer.status);
      } catch (const NoAnswer& failure) {
        reason = failure.what();
      }
    }
    throw Error("cannot download {} of {} ({}), and nothing of it was kept; try again", file.name,
                name_.id(), reason);
  }

  // The commit comes last, so that whoever reads it finds its files.
  void publish() const {
    std::size_t fetched = 0;
    for (const RemoteFile& file : files_) {
      if (file.found == RemoteFile::Found::on_hub) {
        cache_.store_blob(file.etag, file.contents);
        fetched += file.contents.size();
      }
      if (file.found != RemoteFile::Found::in_snapshot) {
        cache_.link(commit_, file.name, file.etag);
      }
    }
    for (const std::string& name : absent_) {
      cache_.note_absent(commit_, name);
    }
    cache_.set_newest_commit(commit_);
    if (fetched > 0) {
      logger_.info(fmt::format("fetched {} of {} into {}", human_bytes(fetched), name_.id(),
                               settings_.cache.string()));
    }
  }

  const HubName& name_;
  const HubSettings& settings_;
  const HubCache& cache_;
  Logger& logger_;
  const std::function<void()>& tick_;
  std::string commit_;
  std::vector<RemoteFile> files_;  // the weights first
  std::vector<std::string> absent_;
};

[[noreturn]] void send_to_login_node(const HubName& name, const HubSettings& settings,
                                     const std::string& reason) {
  throw InputError(
      "{} is no path here, the hub's cache lacks that model or a part of it, and {}; on a node "
      "that "
      "reaches the hub, such as the login node, run: {}HF_HUB_CACHE={} convoy inspect {}",
      name.id(), reason, settings.offline ? "HF_HUB_OFFLINE=0 " : "", shell_quoted(settings.cache),
      name.typed);
}

}  // namespace

Path fetch_model(const HubName& name, const Environment& environment, Logger& logger,
                 const std::function<void()>& tick) {
  const HubSettings settings = HubSettings::from(environment);
  const HubCache cache(settings.cache, name);
  if (settings.offline) {
    Path cached = cached_weights(cache);
    if (cached.empty()) {
      send_to_login_node(name, settings, "HF_HUB_OFFLINE is set");
    }
    return cached;
  }
  try {
    return Fetch(name, settings, cache, logger, tick).run();
  } catch (const StoppedEarly&) {
    throw;
  } catch (const Error& error) {
    if (Path cached = cached_weights(cache); !cached.empty()) {
      const std::string_view message = error.what();
      logger.info(fmt::format("note: {} is taken from the cache, and may not be the newest: {}",
                              name.id(), message.substr(0, message.find(';'))));
      return cached;
    }
    if (dynamic_cast<const NoAnswer*>(&error) != nullptr) {
      send_to_login_node(name, settings,
                         fmt::format("the hub cannot be reached ({})", error.what()));
    }
    throw;
  }
}

}  // namespace convoy
