#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/variables.h"
#include "net/curl.h"

namespace willrun {

/// The logins that a user has given to pip and uv for their indexes.
class IndexLogins {
 public:
  /// Each of `index_urls` is a URL, or as for uv NAME=URL. One that is neither is passed over.
  IndexLogins(const Variables& variables, const std::vector<std::string>& index_urls);

  /// With the login in `url`, else that of an index of the same origin, else the user's .netrc.
  /// Throws Error, which does not quote `url`.
  [[nodiscard]] HttpRequest request_for(std::string_view url) const;

 private:
  void add(std::string_view index, const Variables& variables);

  std::vector<HttpRequest> indexes_;  // those with a login
  std::string netrc_;
};

/// What to tell a user whose `request` has met a 401 or a 403.
std::string advice_on_denial(const HttpRequest& request);

/// `url` without its login and its fragment, neither of which says which file it is.
std::string bare_url(std::string_view url);

}  // namespace willrun
