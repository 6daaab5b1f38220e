#include "run/hub/client.h"

#include <curl/curl.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>
#include <memory>

#include "base/text.h"
#include "run/hub/names.h"

namespace convoy {
namespace {

constexpr int kMostRedirects = 10;
constexpr int kPollMilliseconds = 100;
constexpr std::size_t kLargestRemark = 1 << 20;  // the body of a redirect or an error

template <class T, auto Free>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

// "https://huggingface.co:443", or nothing if the address is not one of HTTP.
std::string origin_of(const std::string& address) {
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(url.get(), which, &text, CURLU_DEFAULT_PORT);
    const Owned<char, curl_free> owned(text);
    return lower_case(text != nullptr ? text : "");
  };
  curl_url_set(url.get(), CURLUPART_URL, address.c_str(), 0);
  const std::string scheme = part(CURLUPART_SCHEME);
  return scheme == "http" || scheme == "https"
             ? fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT))
             : "";
}

// One request, which follows no redirect. It asks for the headers alone unless it may take bytes.
class Exchange {
 public:
  Exchange(const HubSettings& settings, const std::string& address,
           std::optional<std::size_t> most_bytes)
      : most_bytes_(most_bytes.value_or(0)) {
    set(CURLOPT_URL, address.c_str());
    set(CURLOPT_NOBODY, most_bytes ? 0L : 1L);
    set(CURLOPT_USERAGENT, "convoy");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_CONNECTTIMEOUT, long{settings.answer_seconds});
    set(CURLOPT_TIMEOUT, most_bytes ? 0L : long{settings.answer_seconds});
    set(CURLOPT_LOW_SPEED_LIMIT, most_bytes ? 1L : 0L);
    set(CURLOPT_LOW_SPEED_TIME, long{settings.stall_seconds});
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_HEADERFUNCTION, take_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, take_bytes);
    set(CURLOPT_WRITEDATA, this);
    if (!settings.certificates.empty()) {
      set(CURLOPT_CAINFO, settings.certificates.c_str());
    }
    if (!settings.certificate_folder.empty()) {
      set(CURLOPT_CAPATH, settings.certificate_folder.c_str());
    }
    if (!settings.token.empty() && origin_of(address) == origin_of(settings.endpoint)) {
      headers_.reset(
          curl_slist_append(nullptr, ("Authorization: Bearer " + settings.token).c_str()));
      set(CURLOPT_HTTPHEADER, headers_.get());
    }
    curl_multi_add_handle(multi_.get(), easy_.get());
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

  HubAnswer run(const OnBytes& on_bytes) {
    for (int running = 0; curl_multi_perform(multi_.get(), &running) == CURLM_OK && running > 0;) {
      on_bytes(answer_.body.size());
      curl_multi_poll(multi_.get(), nullptr, 0, kPollMilliseconds, nullptr);
    }
    int left = 0;
    const CURLMsg* message = curl_multi_info_read(multi_.get(), &left);
    if (const CURLcode code = message != nullptr ? message->data.result : CURLE_FAILED_INIT;
        code != CURLE_OK) {
      const bool distrusts =
          code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
      throw NoAnswer("{}{}",
                     code == CURLE_WRITE_ERROR ? "more bytes came than the file can have"
                     : reason_[0] != '\0'      ? printable(reason_.data())
                                               : curl_easy_strerror(code),
                     distrusts ? "; SSL_CERT_FILE names the authorities to trust" : "");
    }
    answer_.status = status();
    return std::move(answer_);
  }

  // Empty unless the answer was a redirect.
  std::string next_address() const {
    const char* address = nullptr;
    curl_easy_getinfo(easy_.get(), CURLINFO_REDIRECT_URL, &address);
    return address != nullptr ? address : "";
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  int status() const {
    long code = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  static std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    constexpr std::size_t kMostHeaders = 1000;
    auto& headers = static_cast<Exchange*>(self)->answer_.headers;
    std::string_view line(data, size);
    line = line.substr(0, line.find_first_of("\r\n"));
    if (const std::size_t colon = line.find(':');
        colon != std::string_view::npos && headers.size() < kMostHeaders) {
      headers[lower_case(std::string(line.substr(0, colon)))] = trimmed(line.substr(colon + 1));
    }
    return size;
  }

  static std::size_t take_bytes(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& own = *static_cast<Exchange*>(self);
    if (own.answer_.body.size() + size > (own.status() == 200 ? own.most_bytes_ : kLargestRemark)) {
      return 0;
    }
    own.answer_.body.append(data, size);
    return size;
  }

  std::size_t most_bytes_;
  HubAnswer answer_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  Owned<curl_slist, curl_slist_free_all> headers_;
  Owned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
};

HubAnswer follow_redirects(const HubSettings& settings, const std::string& path,
                           std::optional<std::size_t> most_bytes, const OnBytes& on_bytes) {
  std::string address = settings.endpoint + path;
  if (origin_of(address).empty()) {
    throw InputError("HF_ENDPOINT is no web address; give one such as https://huggingface.co");
  }
  std::string commit;
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    Exchange exchange(settings, address, most_bytes);
    HubAnswer answer = exchange.run(on_bytes);
    commit = answer.headers.try_emplace("x-repo-commit", commit).first->second;
    const std::string next = exchange.next_address();
    const std::string origin = origin_of(next);
    const bool describes = answer.headers.contains("x-linked-etag") ||
                           (answer.headers.contains("etag") && origin != origin_of(address));
    if (next.empty() || (!most_bytes && !commit.empty() && describes)) {
      return answer;
    }
    if (!origin.starts_with(origin_of(address).starts_with("https") ? "https" : "http")) {
      throw NoAnswer("it redirects to another protocol");
    }
    address = next;
  }
  throw NoAnswer("it redirects more than {} times", kMostRedirects);
}

std::string digest_of(const EVP_MD* kind, std::initializer_list<std::string_view> parts) {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestInit_ex(context.get(), kind, nullptr);
  for (const std::string_view part : parts) {
    EVP_DigestUpdate(context.get(), part.data(), part.size());
  }
  EVP_DigestFinal_ex(context.get(), digest.data(), &size);
  return fmt::format("{:02x}", fmt::join(digest.data(), digest.data() + size, ""));
}

}  // namespace

HubAnswer ask_hub(const HubSettings& settings, const std::string& path, const OnBytes& on_bytes) {
  return follow_redirects(settings, path, std::nullopt, on_bytes);
}

HubAnswer download_from_hub(const HubSettings& settings, const std::string& path,
                            std::size_t most_bytes, const OnBytes& on_bytes) {
  return follow_redirects(settings, path, most_bytes, on_bytes);
}

bool matches_etag(std::string_view contents, const std::string& etag) {
  if (is_hex(etag, 64)) {
    return digest_of(EVP_sha256(), {contents}) == etag;
  }
  const std::string heading = fmt::format("blob {}{}", contents.size(), '\0');
  return !is_hex(etag, 40) || digest_of(EVP_sha1(), {heading, contents}) == etag ||
         digest_of(EVP_sha1(), {contents}) == etag;
}

}  // namespace convoy
