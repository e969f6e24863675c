// People paste passwords with a "/", "?" or "#" that they did not encode. So the login is taken to
// reach as far as it could, and not only as far as the grammar of URLs says.

#include "base/without_login.h"

#include "base/format.h"

namespace willrun {

std::string without_login(std::string_view path) {
  constexpr size_t kNone = std::string_view::npos;
  const size_t mark = path.find("://");
  if (mark == kNone) return std::string(path);
  const std::string_view scheme = path.substr(0, mark + 3);
  std::string_view rest = path.substr(scheme.size());

  std::string_view query;
  size_t at = kNone;
  if (scheme == "docker://") {
    // An image's digest follows an "@" too.
    if (const size_t slash = rest.rfind('/'); slash != kNone) at = rest.rfind('@', slash);
  } else {
    if (const size_t end = rest.find_first_of("?#"); end != kNone) {
      if (rest.find('@', end) != kNone) return formatted("{}***", scheme);
      if (rest[end] == '?') query = "?***";
      rest = rest.substr(0, end);
    }
    if (!rest.starts_with('/')) at = rest.rfind('@');
  }
  return at == kNone ? formatted("{}{}{}", scheme, rest, query)
                     : formatted("{}***{}{}", scheme, rest.substr(at), query);
}

}  // namespace willrun
