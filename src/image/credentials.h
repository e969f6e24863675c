#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/reference.h"
#include "model/variables.h"

namespace willrun {

/// What `docker login` or `podman login` left for a registry. All but `source` are secrets.
struct RegistryLogin {
  std::string basic;           // a user and a password, as an Authorization header's value
  std::string identity_token;  // which the token service takes in their place
  std::string registry_token;  // which the registry itself takes
  std::string source;          // the file or the helper that it came from

  /// From what a credential helper prints. Throws Error, which quotes nothing of it.
  static std::optional<RegistryLogin> from_helper(std::string_view output);
};

/// What one config.json or auth.json says of an image's registry.
struct LoginSettings {
  std::string helper;  // what follows "docker-credential-"; it is asked first
  std::optional<RegistryLogin> login;

  /// Throws Error, which quotes nothing of `content`.
  static LoginSettings parse(std::string_view content, const ImageReference& reference);
};

struct LoginSearch {
  std::optional<RegistryLogin> login;
  std::vector<std::string> problems;  // the files and helpers that could not be used, and why
};

/// The first login for the image in Docker's and Podman's files. It may run a credential helper.
LoginSearch find_login(const ImageReference& reference, const Variables& variables);

}  // namespace willrun
