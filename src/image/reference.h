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

  /// The server that answers for the registry.
  [[nodiscard]] std::string server() const;
};

/// One name for each registry, since Docker Hub has several.
std::string canonical_registry(std::string_view server);

}  // namespace willrun
