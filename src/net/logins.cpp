// pip and uv leave logins out of the locks that they write, and find them again in their settings
// when they install. So do we. curl reads .netrc itself, and is offered it only for the origin that
// the lock names.

#include "net/logins.h"

#include <algorithm>

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/process.h"

namespace willrun {
namespace {

/// Where "user:password@" lies in a URL; an empty view of it where it has none.
std::string_view login_in_url(std::string_view url) {
  const size_t mark = url.find("://");
  if (mark == std::string_view::npos) return url.substr(0, 0);
  std::string_view server = url.substr(mark + 3);
  server = server.substr(0, server.find_first_of("/?#"));
  const size_t at = server.rfind('@');
  return server.substr(0, at == std::string_view::npos ? 0 : at + 1);
}

HttpRequest request_with_own_login(std::string_view url) {
  HttpRequest request{.url = Url::parse(bare_url(url))};
  if (std::string_view login = login_in_url(url); consume_suffix(login, "@") && !login.empty()) {
    const std::string_view user = login.substr(0, login.find(':'));
    const std::string_view password = login.substr(std::min(user.size() + 1, login.size()));
    request.authorization = basic_authorization(percent_decoded(user), percent_decoded(password));
  }
  return request;
}

std::string find_netrc(const Variables& variables) {
  std::vector<std::string> paths;
  if (const std::string named = value_in(variables, "NETRC"); !named.empty()) {
    paths = {named};
  } else if (const std::string home =
                 value_in(variables, host::kIsWindows ? "USERPROFILE" : "HOME");
             !home.empty()) {
    paths = {join_path(home, ".netrc"), join_path(home, "_netrc")};
  }
  const auto found = std::ranges::find_if(paths, [](const std::string& path) {
    const auto status = host::find_status(path);
    return status && status->type == EntryType::File;
  });
  return found == paths.end() ? std::string() : *found;
}

/// "my-index" is MY_INDEX.
std::string as_part_of_variable(std::string_view name) {
  std::string part;
  for (const char c : lower(name)) {
    if (is_letter(c)) {
      part += static_cast<char>(c - 'a' + 'A');
    } else {
      part += is_digit(c) ? c : '_';
    }
  }
  return part;
}

}  // namespace

IndexLogins::IndexLogins(const Variables& variables, const std::vector<std::string>& index_urls)
    : netrc_(find_netrc(variables)) {
  for (const std::string& index : index_urls) add(index, variables);
  for (const char* name : {"UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL",
                           "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"}) {
    const std::string listed = value_in(variables, name);
    for (const std::string_view index : split(listed, " \t\r\n")) add(index, variables);
  }
}

void IndexLogins::add(std::string_view index, const Variables& variables) {
  std::string prefix;
  if (const size_t end = index.find_first_of("=:");
      end != std::string_view::npos && index[end] == '=') {
    prefix = formatted("UV_INDEX_{}_", as_part_of_variable(index.substr(0, end)));
    index.remove_prefix(end + 1);
  }
  HttpRequest request;
  try {
    request = request_with_own_login(index);
  } catch (const Error&) {
    return;  // an index may be a folder
  }
  if (request.authorization.empty() && !prefix.empty()) {
    const std::string user = value_in(variables, prefix + "USERNAME");
    const std::string password = value_in(variables, prefix + "PASSWORD");
    if (!user.empty() || !password.empty())
      request.authorization = basic_authorization(user, password);
  }
  if (!request.authorization.empty()) indexes_.push_back(std::move(request));
}

HttpRequest IndexLogins::request_for(std::string_view url) const {
  HttpRequest request = request_with_own_login(url);
  if (!request.authorization.empty()) return request;
  // One server may hold the indexes of several projects, each with a token of its own.
  const std::string& target = request.url.target;
  ptrdiff_t longest = -1;
  for (const HttpRequest& index : indexes_) {
    const ptrdiff_t shared = std::ranges::mismatch(target, index.url.target).in1 - target.begin();
    if (!index.url.has_origin_of(request.url) || shared <= longest) continue;
    longest = shared;
    request.authorization = index.authorization;
  }
  if (request.authorization.empty()) request.netrc = netrc_;
  return request;
}

std::string advice_on_denial(const HttpRequest& request) {
  if (!request.authorization.empty())
    return "it refuses the login that the URL of the file or of its index gives";
  return formatted(
      "give a login for {} in {}, or as user:password@ in the index's URL in UV_INDEX or "
      "PIP_INDEX_URL",
      request.url.host, request.netrc.empty() ? "~/.netrc" : request.netrc);
}

std::string bare_url(std::string_view url) {
  url = url.substr(0, url.find('#'));
  const std::string_view login = login_in_url(url);
  return std::string(url).erase(static_cast<size_t>(login.data() - url.data()), login.size());
}

}  // namespace willrun
