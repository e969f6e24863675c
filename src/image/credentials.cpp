// Docker's config.json and Podman's auth.json have one form:
//
//   {"auths": {"host": {"auth": "<base64 of user:password>"}},
//    "credHelpers": {"host": "NAME"}, "credsStore": "NAME"}
//
// A key of "auths" may also be a URL, or with Podman a host and the front of a repository's name.
// A helper is the program docker-credential-NAME. Its command "get" takes a server on stdin, and
// prints {"Username": ..., "Secret": ...}. Nothing that a file or a helper says is ever quoted.

#include "image/credentials.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/piped_child.h"
#include "host/process.h"
#include "net/headers.h"

namespace willrun {
namespace {

constexpr size_t kLargestLoginFile = 4U << 20U;

Json parse_secret_object(std::string_view text) {
  try {
    Json value = parse_within_limits(text);
    if (value.is_object()) return value;
  } catch (const Json::exception&) {
    throw Error("it is not valid JSON");  // the library's message would quote the text
  }
  throw Error("it is not a JSON object");
}

/// Go's decoder, which the engines use, ignores the case of a key.
const Json& login_member(const Json& object, std::string_view key) {
  static const Json kNothing;
  if (!object.is_object()) return kNothing;
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (lower(member.key()) == key) return member.value();
  }
  return kNothing;
}

std::string login_text(const Json& object, std::string_view key) {
  const Json& value = login_member(object, key);
  return value.is_string() ? value.get<std::string>() : std::string();
}

/// 0 where a key of "auths" or "credHelpers" is not for this image, and more the closer it fits.
size_t login_key_fit(std::string_view key, const ImageReference& reference) {
  const bool is_url = consume_prefix(key, "https://") || consume_prefix(key, "http://");
  consume_suffix(key, "/");
  const std::string_view server = key.substr(0, key.find('/'));
  if (canonical_registry(server) != reference.registry) return 0;
  if (is_url) return 1;  // its path is an API's, as in /v1/
  const std::string scope = formatted("{}/", key.substr(server.size()));
  return formatted("/{}/", reference.repository).starts_with(scope) ? 1 + scope.size() : 0;
}

const Json* closest_login_entry(const Json& entries, const ImageReference& reference) {
  if (!entries.is_object()) return nullptr;
  const Json* closest = nullptr;
  size_t best = 0;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    const size_t fit = login_key_fit(entry.key(), reference);
    if (fit <= best || entry.value().empty()) continue;
    best = fit;
    closest = &entry.value();
  }
  return closest;
}

std::optional<RegistryLogin> login_in_entry(const Json& entry) {
  RegistryLogin login{.identity_token = login_text(entry, "identitytoken"),
                      .registry_token = login_text(entry, "registrytoken")};
  std::string encoded = login_text(entry, "auth");
  std::erase_if(encoded, [](char c) { return c == '\n' || c == '\r'; });  // base64 wraps its lines
  if (!encoded.empty()) {
    login.basic = "Basic " + encoded;
  } else if (const std::string user = login_text(entry, "username"); !user.empty()) {
    login.basic = basic_authorization(user, login_text(entry, "password"));
  }
  if (login.basic.empty() && login.identity_token.empty() && login.registry_token.empty())
    return std::nullopt;
  return login;
}

std::vector<std::string> login_files(const Variables& variables) {
  std::vector<std::string> files;
  const auto add = [&](const std::string& variable, std::string_view name) {
    const std::string folder = value_in(variables, variable);
    if (!folder.empty()) add_unique(files, name.empty() ? folder : join_path(folder, name));
    return !folder.empty();
  };
  const std::string home = host::kIsWindows ? "USERPROFILE" : "HOME";
  add("REGISTRY_AUTH_FILE", "");
  if (!add("DOCKER_CONFIG", "config.json")) add(home, ".docker/config.json");
  add("XDG_RUNTIME_DIR", "containers/auth.json");
  if (!add("XDG_CONFIG_HOME", "containers/auth.json")) add(home, ".config/containers/auth.json");
  return files;
}

std::string credential_helper_output(host::PipedChild& helper) {
  constexpr std::chrono::seconds kLimit{120};  // it may be asking for a passphrase
  constexpr size_t kMostBytes = 1U << 20U;
  const auto end = std::chrono::steady_clock::now() + kLimit;
  std::string output;
  std::array<char, 4096> block{};
  while (const std::optional<size_t> length = helper.read(block, end)) {
    if (*length == 0) return output;
    output.append(block.data(), *length);
    if (output.size() > kMostBytes) throw Error("its answer passes the limit of 1 MiB");
  }
  throw Error(formatted("it did not answer within {} s", kLimit.count()));
}

std::optional<RegistryLogin> ask_credential_helper(const std::string& name,
                                                   const ImageReference& reference,
                                                   const Variables& variables) {
  const auto program = host::find_program(name, variables);
  if (!program) throw Error("it is not on PATH");
  const bool is_hub = reference.registry == ImageReference::kDockerHub;
  host::PipedChild helper(*program, {"get"}, variables,
                          is_hub ? "https://index.docker.io/v1/" : reference.registry);
  const std::string output = credential_helper_output(helper);
  // These words are the protocol's way to say that there is no login.
  if (trim(output) == "credentials not found in native keychain") return std::nullopt;
  if (helper.status() != 0) throw Error(formatted("it ended with status {}", helper.status()));
  return RegistryLogin::from_helper(output);
}

}  // namespace

std::optional<RegistryLogin> RegistryLogin::from_helper(std::string_view output) {
  const Json answer = parse_secret_object(output);
  const std::string user = login_text(answer, "username");
  const std::string secret = login_text(answer, "secret");
  if (secret.empty()) return std::nullopt;
  if (user == "<token>") return RegistryLogin{.identity_token = secret};
  return RegistryLogin{.basic = basic_authorization(user, secret)};
}

LoginSettings LoginSettings::parse(std::string_view content, const ImageReference& reference) {
  const std::string text = decode_text(content);
  if (trim(text).empty()) return {};
  const Json file = parse_secret_object(text);

  LoginSettings settings{.helper = login_text(file, "credsstore")};
  const Json* helper = closest_login_entry(login_member(file, "credhelpers"), reference);
  if (helper != nullptr && helper->is_string()) settings.helper = helper->get<std::string>();
  if (!std::ranges::all_of(settings.helper, [](char c) {
        return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.';
      }))
    throw Error("the name of its credential helper is not valid");
  if (const Json* entry = closest_login_entry(login_member(file, "auths"), reference))
    settings.login = login_in_entry(*entry);
  return settings;
}

LoginSearch find_login(const ImageReference& reference, const Variables& variables) {
  LoginSearch search;
  // One that is broken must not hide a login in the next.
  const auto attempt = [&](const std::string& source, const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      search.problems.push_back(formatted("{}: {}", source, error.what()));
    }
    if (search.login) search.login->source = source;
    return search.login.has_value();
  };
  for (const std::string& path : login_files(variables)) {
    if (!host::exists(path)) continue;
    LoginSettings settings;
    attempt(path, [&] {
      settings = LoginSettings::parse(host::read_file(path, kLargestLoginFile), reference);
    });
    const std::string helper = "docker-credential-" + settings.helper;
    const auto ask = [&] { search.login = ask_credential_helper(helper, reference, variables); };
    if (!settings.helper.empty() && attempt(helper, ask)) break;
    if (attempt(path, [&] { search.login = settings.login; })) break;
  }
  return search;
}

}  // namespace willrun
