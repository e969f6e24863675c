#include "login_targets.h"

#include <stdexcept>
#include <string>

#include "base/encoding.h"
#include "base/without_login.h"
#include "image/credentials.h"
#include "image/registry_session.h"
#include "net/logins.h"
#include "wheels/local_wheel.h"

namespace willrun::fuzz {

void tokens(std::string_view input) {
  static_cast<void>(token_in_answer(input));
  if (const std::string code = code_in_refusal(input); printable(code) != code)
    throw std::logic_error("a refusal's code is not printable");
  const auto login = RegistryLogin::from_helper(input);
  if (login && printable(login->basic) != login->basic)
    throw std::logic_error("a login would not fit in a header");
}

void index_logins(std::string_view input) {
  const std::string url(input.substr(0, input.find('\n')));
  static_cast<void>(path_in_lock({.url = url}));
  const std::string shown = without_login(url);
  const Variables variables = {{"UV_INDEX", std::string(input.substr(url.size()))},
                               {"UV_INDEX_OWN_PASSWORD", "secret"}};
  const HttpRequest request = IndexLogins(variables, {}).request_for(url);
  if (printable(request.authorization) != request.authorization)
    throw std::logic_error("a login would not fit in a header");

  // All that may be left of a login is the mark that hides it.
  const size_t start = shown.find("://") + 3;
  if (const size_t at = shown.find('@', start);
      at != std::string::npos && shown.substr(start, at - start) != "***")
    throw std::logic_error("a login is shown: " + printable(shown));
}

}  // namespace willrun::fuzz
