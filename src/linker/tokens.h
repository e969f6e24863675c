#pragma once

#include <string>
#include <string_view>

#include "base/format.h"

namespace willrun {

/// Replaces each $TOKEN and ${TOKEN} of an ELF search path.
inline std::string expand_token(std::string text, std::string_view token, std::string_view value) {
  if (text.find('$') == std::string::npos || text.find(token) == std::string::npos) return text;
  for (const std::string& form : {formatted("${{{}}}", token), formatted("${}", token)}) {
    for (size_t at = text.find(form); at != std::string::npos;
         at = text.find(form, at + value.size()))
      text.replace(at, form.size(), value);
  }
  return text;
}

}  // namespace willrun
