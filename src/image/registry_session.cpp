// A registry answers a request that it will not serve with a 401 and a challenge. "Basic" wants a
// user and a password with every request. "Bearer" names a token service, its realm, which gives a
// short-lived token to anyone or in exchange for a login. The token says what its holder may pull,
// so getting one does not show that it is enough.
//
// Each refusal takes us one step further: from nothing to an anonymous token, and from there to the
// user's login. So a public image needs no credential helper, and a stale login cannot get in its
// way. An expired token draws the same 401 as none, and is replaced in the same way.

#include "image/registry_session.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/text.h"
#include "image/manifest.h"

namespace willrun {
namespace {

constexpr size_t kLargestServiceAnswer = 64U << 10U;

/// Registries hide private images behind a 404, and let users who log in pull more often.
bool login_may_help(int status) { return contains(std::array{401, 403, 404, 429}, status); }

std::string service_answer_text(std::string_view body, const char* pointer) {
  try {
    return parse_within_limits(body).value(Json::json_pointer(pointer), std::string());
  } catch (const Json::exception&) {
    return {};
  }
}

/// With the registry's code, such as MANIFEST_UNKNOWN. Its free text might repeat a secret.
std::string describe_refusal(HttpResponse& response) {
  std::string status = describe_status(response);
  try {
    const std::string code = code_in_refusal(response.read_all(kLargestServiceAnswer));
    return code.empty() ? status : formatted("{}, {}", status, code);
  } catch (const Error&) {
    return status;
  }
}

}  // namespace

std::string token_in_answer(std::string_view body) {
  const std::string token = service_answer_text(body, "/token");
  return token.empty() ? service_answer_text(body, "/access_token") : token;
}

std::string code_in_refusal(std::string_view body) {
  std::string code = service_answer_text(body, "/errors/0/code");
  if (code.size() > 32 ||
      code.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != std::string::npos)
    code.clear();
  return code;
}

RegistrySession::RegistrySession(ImageReference reference, const Variables& variables)
    : reference_(std::move(reference)), variables_(variables), client_(variables) {}

HttpResponse RegistrySession::get(Kind kind, const std::string& name,
                                  const std::vector<std::string>& headers) {
  constexpr int kMostRefusals = 6;
  const std::string target = formatted("/v2/{}/{}/{}", reference_.repository,
                                       kind == Kind::Blob ? "blobs" : "manifests", name);
  HttpRequest request{.headers = headers};
  bool has_renewed = false;
  for (int refusals = 1;; ++refusals) {
    std::unique_lock lock(mutex_);
    request.authorization = authorization_;
    lock.unlock();
    HttpResponse response = send(target, request);
    const int status = response.status();
    if (status == 200 || status == 206) return response;
    // A storage host gets no login, whatever it asks for.
    if (!response.url().has_origin_of(request.url)) {
      throw Error(formatted("the registry redirects to a server that does not serve {} ({})", name,
                            describe_refusal(response)));
    }

    lock.lock();
    if (login_may_help(status) && refusals < kMostRefusals) {
      if (request.authorization != authorization_) continue;  // another thread has seen to it
      if (answer_refusal(response, std::exchange(has_renewed, true))) continue;
    }
    const std::string refusal = describe_refusal(response);
    if (status == 401 || status == 403) {
      throw Error(formatted("{} is private or does not exist ({}); {}", reference_.repository,
                            refusal, explain_denial()));
    }
    if (status == 404) {
      const std::string_view noun = kind == Kind::Blob ? "blob" : "image";
      throw Error(formatted("the registry has no {} {}{}{} ({})", noun, reference_.repository,
                            is_digest(name) ? "@" : ":", name, refusal));
    }
    throw Error(status == 429 ? formatted("too many requests ({})", refusal) : refusal);
  }
}

// As with Docker, a server that may be reached without TLS is still tried with it first.
HttpResponse RegistrySession::send(const std::string& target, HttpRequest& request) {
  const Url plain = Url::parse(formatted("http://{}{}", reference_.server(), target));
  if (scheme_ != Scheme::Http) {
    request.url = Url::parse(formatted("https://{}{}", reference_.server(), target));
    try {
      HttpResponse response = client_.send(request);
      scheme_ = Scheme::Https;
      return response;
    } catch (const NetworkError& error) {
      const bool lacks_tls = error.cause() == NetworkError::Cause::NoTls;
      if (scheme_ == Scheme::Https ||
          (!lacks_tls && error.cause() != NetworkError::Cause::Unreachable))
        throw;
      if (!client_.allows_plain_http(plain)) {
        if (!lacks_tls) throw;
        throw Error(formatted("{}; if it serves plain HTTP, set WILLRUN_PLAIN_HTTP={}",
                              error.what(), reference_.server()));
      }
    }
  }
  request.url = plain;
  HttpResponse response = client_.send(request);
  scheme_ = Scheme::Http;
  return response;
}

bool RegistrySession::answer_refusal(const HttpResponse& refusal, bool has_renewed) {
  if (refusal.status() == 401) {
    const std::vector<Challenge> offered = refusal.head().challenges();
    for (const std::string_view scheme : {"basic", "bearer"}) {  // the later one is preferred
      const auto found = std::ranges::find(offered, scheme, &Challenge::scheme);
      if (found != offered.end()) challenge_ = *found;
    }
    // A token that this request has just got is too weak, unless retries have outlasted it.
    const bool is_fresh =
        has_renewed && std::chrono::steady_clock::now() - renewed_at_ < std::chrono::seconds(20);
    if (challenge_.scheme == "bearer" && !is_fresh && renew_token()) return true;
  }
  return !challenge_.scheme.empty() && !search_ && log_in();
}

bool RegistrySession::log_in() {
  const LoginSearch& search = search_.emplace(find_login(reference_, variables_));
  if (!search.login) return false;
  if (challenge_.scheme == "basic") {
    authorization_ = search.login->basic;
  } else if (!search.login->registry_token.empty()) {
    authorization_ = "Bearer " + search.login->registry_token;
  } else {
    return renew_token();
  }
  return !authorization_.empty();
}

bool RegistrySession::renew_token() {
  const HttpRequest request = token_request();
  int status = 0;
  std::string description;
  const std::string body = read_whole(
      [&] {
        HttpResponse response = client_.send(request);
        status = response.status();
        description = describe_status(response);
        return response;
      },
      kLargestServiceAnswer);
  // OAuth 2 refuses a grant with a 400.
  if (status == 401 || status == 403 || status == 404 || status == 400) return false;
  if (status != 200) throw Error("the token service at " + description);

  const std::string token = token_in_answer(body);
  if (token.empty())
    throw Error(formatted("the token service at {} sent no token", request.url.server()));
  authorization_ = "Bearer " + token;
  renewed_at_ = std::chrono::steady_clock::now();
  return true;
}

HttpRequest RegistrySession::token_request() const {
  HttpRequest request{.url = with_error_context("the registry's token service", [&] {
                        return Url::parse(challenge_.parameter("realm"));
                      })};
  std::vector<std::string> fields;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) fields.push_back(formatted("{}={}", name, percent_encoded(value)));
  };
  add("service", challenge_.parameter("service"));
  std::string scopes = challenge_.parameter("scope");
  if (trim(scopes).empty()) scopes = formatted("repository:{}:pull", reference_.repository);

  const RegistryLogin login = search_ ? search_->login.value_or(RegistryLogin{}) : RegistryLogin{};
  if (login.identity_token.empty()) {
    for (const std::string_view scope : split(scopes, " ")) add("scope", scope);
    request.url.target += request.url.target.find('?') == std::string::npos ? '?' : '&';
    request.url.target += join(fields, "&");
    request.authorization = login.basic;
  } else {
    add("scope", scopes);
    add("client_id", "willrun");
    add("grant_type", "refresh_token");
    add("refresh_token", login.identity_token);
    request.form = join(fields, "&");
  }
  return request;
}

std::string RegistrySession::explain_denial() const {
  if (!search_) return "the registry offers neither token nor basic authentication";
  const LoginSearch& search = *search_;
  const std::string command = formatted("`docker login {}`", reference_.registry);
  std::string text = search.login ? formatted("the login from {} is refused, and {} renews it",
                                              search.login->source, command)
                                  : formatted("no login was found, and {} makes one", command);
  for (const std::string& problem : search.problems) text += "; could not use " + problem;
  return text;
}

}  // namespace willrun
