#include "run/hub/settings.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace convoy {
namespace {

std::string first_set(const Environment& environment, std::initializer_list<const char*> names) {
  const auto* found = std::ranges::find_if(
      names, [&](const char* name) { return !environment.text(name).empty(); });
  return found != names.end() ? environment.text(*found) : "";
}

bool is_yes(const std::string& text) {
  const std::string word = lower_case(text);
  return word == "1" || word == "on" || word == "yes" || word == "true";
}

Path folder_or(const Environment& environment, std::initializer_list<const char*> names,
               const Path& otherwise) {
  const std::string text = first_set(environment, names);
  if (text.starts_with("~/")) {
    return Path(environment.text("HOME")) / text.substr(2);
  }
  return text.empty() ? otherwise : Path(text);
}

// Empty if its parent is.
Path within(const Path& parent, const char* name) {
  return parent.empty() ? parent : parent / name;
}

std::string token_of(const Environment& environment, const Path& home) {
  if (is_yes(environment.text("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) {
    return "";
  }
  std::string token = first_set(environment, {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  // A cache that a group shares may have another member's token beside it.
  if (const Path file = folder_or(environment, {"HF_TOKEN_PATH"}, within(home, "token"));
      token.empty() && ::access(file.c_str(), R_OK) == 0) {
    token = read_text_if_any(file);
  }
  std::erase_if(token, [](unsigned char c) { return c <= ' '; });
  return token;
}

int seconds_of(const Environment& environment, const char* name, int usual) {
  constexpr int kHour = 3600;
  return std::clamp(parse_number<int>(environment.text(name)).value_or(usual), 1, kHour);
}

// libcurl knows only the place on the system that it was built for, and a bundle runs on others.
Path certificates_of(const Environment& environment) {
  Path file = folder_or(environment, {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}, {});
  for (const char* usual :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (file.empty() && path_exists(usual)) {
      file = usual;
    }
  }
  return file;
}

}  // namespace

HubSettings HubSettings::from(const Environment& environment) {
  const Path caches =
      folder_or(environment, {"XDG_CACHE_HOME"}, within(environment.text("HOME"), ".cache"));
  const Path home = folder_or(environment, {"HF_HOME"}, within(caches, "huggingface"));
  const Path cache =
      folder_or(environment, {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, within(home, "hub"));
  if (cache.empty()) {
    throw InputError(
        "there is no home folder to keep the hub's models in; set HF_HOME to a folder");
  }
  HubSettings settings;
  settings.endpoint = environment.text("HF_ENDPOINT");
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
  if (settings.endpoint.empty()) {
    settings.endpoint = "https://huggingface.co";
  }
  settings.cache = std::filesystem::absolute(cache);
  settings.token = token_of(environment, home);
  settings.offline = is_yes(first_set(environment, {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}));
  settings.answer_seconds = seconds_of(environment, "HF_HUB_ETAG_TIMEOUT", 10);
  settings.stall_seconds = seconds_of(environment, "HF_HUB_DOWNLOAD_TIMEOUT", 30);
  settings.certificates = certificates_of(environment);
  settings.certificate_folder = environment.text("SSL_CERT_DIR");
  return settings;
}

}  // namespace convoy
