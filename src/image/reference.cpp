// The grammar is that of the OCI distribution specification, and the short forms are Docker's. The
// part before the first slash is a host only if it could not be a user on Docker Hub: it has a dot,
// a colon or a capital, or is "localhost".

#include "image/reference.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "image/manifest.h"
#include "net/url.h"

namespace willrun {
namespace {

constexpr std::string_view kDockerHubServer = "registry-1.docker.io";

bool names_a_registry(std::string_view part) {
  return part == "localhost" || part.find_first_of(".:") != std::string_view::npos ||
         lower(part) != part;
}

/// Runs of letters and digits, joined by ".", "_", "__" or any number of "-".
bool is_repository_part(std::string_view part) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyz0123456789";
  if (part.empty() || kPlain.find(part.front()) == std::string_view::npos ||
      kPlain.find(part.back()) == std::string_view::npos)
    return false;
  return std::ranges::all_of(split(part, kPlain), [](std::string_view joint) {
    return joint == "." || joint == "_" || joint == "__" ||
           joint.find_first_not_of('-') == std::string_view::npos;
  });
}

void check_repository_name(std::string_view name) {
  constexpr size_t kLongest = 255;
  if (name.empty()) throw Error("the image's name is missing, as in docker://host/name:tag");
  if (lower(name) != name) throw Error("an image's name must be in lower case");
  if (name.size() > kLongest)
    throw Error(formatted("the image's name passes the limit of {} characters", kLongest));
  if (!std::ranges::all_of(split(name, "/", EmptyParts::Keep), is_repository_part))
    throw Error("an image's name is letters and digits, joined by '/', '.', '_' or '-'");
}

bool is_image_tag(std::string_view tag) {
  return !tag.empty() && tag.size() <= 128 && tag.front() != '.' && tag.front() != '-' &&
         std::ranges::all_of(tag, [](char c) {
           return is_letter(c) || is_digit(c) || c == '_' || c == '.' || c == '-';
         });
}

}  // namespace

ImageReference ImageReference::parse(std::string_view text) {
  if (text.find("://") != std::string_view::npos)
    throw Error("the host follows docker:// directly, as in docker://host/name:tag");
  ImageReference reference{.registry = std::string(kDockerHub)};
  if (const size_t at = text.find('@'); at != std::string_view::npos) {
    reference.digest = text.substr(at + 1);
    if (reference.digest.find('/') != std::string::npos)
      throw Error("a login cannot be part of an image's name; use docker login or podman login");
    if (!is_digest(reference.digest))
      throw Error("a digest is sha256: and 64 hex digits in lower case");
    text = text.substr(0, at);
  }
  if (const size_t slash = text.find('/');
      slash != std::string_view::npos && names_a_registry(text.substr(0, slash))) {
    const std::string_view server = text.substr(0, slash);
    if (server.find_first_of("?#") != std::string_view::npos)
      throw Error("the host's name is not valid");
    static_cast<void>(Url::parse(formatted("https://{}", server)));  // checks the host and the port
    reference.registry = canonical_registry(server);
    text.remove_prefix(slash + 1);
  }
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    reference.tag = text.substr(colon + 1);
    if (!is_image_tag(reference.tag))
      throw Error(
          "a tag is up to 128 letters, digits, '_', '.' and '-', and starts with no '.' or '-'");
    text = text.substr(0, colon);
  } else if (reference.digest.empty()) {
    reference.tag = "latest";
  }
  check_repository_name(text);
  const bool is_official =
      reference.registry == kDockerHub && text.find('/') == std::string_view::npos;
  reference.repository = formatted("{}{}", is_official ? "library/" : "", text);
  return reference;
}

std::string ImageReference::server() const {
  return registry == kDockerHub ? std::string(kDockerHubServer) : registry;
}

std::string canonical_registry(std::string_view server) {
  std::string name = lower(server);
  if (name == "index.docker.io" || name == kDockerHubServer) name = ImageReference::kDockerHub;
  return name;
}

}  // namespace willrun
