#pragma once

#include <string>
#include <string_view>

namespace willrun {

/// The name of an image in a registry, with all that a short name leaves out.
struct ImageReference {
  static constexpr std::string_view kDockerHub = "docker.io";

  std::string registry;    // "host" or "host:port", in lower case
  std::string repository;  // "library/ubuntu"
  std::string tag;         // empty where there is only a digest
  std::string digest;      // empty where there is only a tag

  /// [HOST[:PORT]/]NAME[:TAG][@DIGEST]. Throws Error, which does not quote `text`.
  static ImageReference parse(std::string_view text);

  /// "sha256:" and 64 hex digits in lower case.
  static bool is_digest(std::string_view text);

  /// The server that answers for the registry.
  [[nodiscard]] std::string server() const;
};

/// A path as an error may show it: a docker:// name loses any "user:password@" that was typed in
/// it.
std::string without_login(std::string_view path);

/// One name for each registry, since Docker Hub has several.
std::string canonical_registry(std::string_view server);

}  // namespace willrun
