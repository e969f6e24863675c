// An index lists manifests, one for each platform or tag. A manifest names a configuration and
// layers, each by its digest. Docker's forms have the same members as OCI's, and a manifest may
// lack its media type, so the members alone say what a document is.

#include "image/manifest.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr size_t kMostLayers = 512;

template <typename Read>
auto read_image_document(std::string_view text, std::string_view what, Read read) {
  try {
    return read(parse_within_limits(decode_text(text)));
  } catch (const Json::exception&) {
    throw Error(formatted("its {} is damaged: it is not JSON of the form that images use", what));
  }
}

/// Go writes null for an empty list or object.
const Json& member_or_null(const Json& object, const char* key) {
  static const Json none;
  const auto found = object.find(key);
  return found == object.end() ? none : *found;
}

std::string text_or_none(const Json& object, const char* key) {
  const Json& value = member_or_null(object, key);
  return value.is_null() ? "" : value.get<std::string>();
}

std::vector<std::string> texts_or_none(const Json& object, const char* key) {
  std::vector<std::string> texts;
  for (const Json& each : member_or_null(object, key)) texts.push_back(each.get<std::string>());
  return texts;
}

void check_layer_count(size_t count) {
  if (count > kMostLayers)
    throw Error(formatted("it has more than the limit of {} layers", kMostLayers));
}

Descriptor descriptor_of(const Json& json) {
  Descriptor descriptor{text_or_none(json, "digest"), as_count(json.at("size"))};
  if (!is_digest(descriptor.digest))
    throw Error("its manifest names a part by something other than a SHA-256 digest");
  return descriptor;
}

Platform oci_platform(const Json& json) {
  std::string cpu = text_or_none(json, "architecture");
  if (cpu == "amd64") cpu = "x86_64";
  if (cpu == "arm64") cpu = "aarch64";
  if (cpu == "386") cpu = "x86";
  return {text_or_none(json, "os"), cpu};
}

Manifest index_of(const Json& json) {
  Manifest index{.is_index = true};
  for (const Json& each : member_or_null(json, "manifests")) {
    const Json& notes = member_or_null(each, "annotations");
    std::string name = text_or_none(notes, "io.containerd.image.name");
    if (name.empty()) name = text_or_none(notes, "org.opencontainers.image.ref.name");
    const Platform platform = oci_platform(member_or_null(each, "platform"));
    if (platform.os != "unknown") index.manifests.push_back({descriptor_of(each), platform, name});
  }
  return index;
}

/// Without the shell that ran it, the build's arguments and the users in its URLs, as the last two
/// may be secrets.
std::string step_of(std::string_view recorded) {
  constexpr size_t kLongest = 160;
  consume_suffix(recorded, " # buildkit");
  bool is_run = false;
  if (const size_t at = recorded.find("sh -c "); at != std::string_view::npos) {
    recorded.remove_prefix(recorded.find("-c ", at) + 3);
    is_run = !consume_prefix(recorded, "#(nop) ");
  } else if (recorded.starts_with('|') || recorded.starts_with("RUN |")) {
    const size_t flag = recorded.find(" -c ");
    recorded = flag == std::string_view::npos ? "..." : recorded.substr(flag + 4);
    is_run = true;
  }
  std::string step = is_run ? "RUN" : "";
  for (std::string_view word : split(recorded, " \t\r\n")) {
    if (!step.empty()) step += ' ';
    if (step.size() + word.size() > kLongest) return step + "...";
    const size_t scheme = word.find("://");
    const size_t user = word.rfind('@');
    if (user != std::string_view::npos && scheme < user) {
      step.append(word.substr(0, scheme + 3));
      word.remove_prefix(user + 1);
    }
    step += word;
  }
  return step;
}

std::vector<ImageLayer> layers_of(const Json& config, size_t count) {
  const std::vector<std::string> digests =
      texts_or_none(member_or_null(config, "rootfs"), "diff_ids");
  std::vector<std::string> steps;
  for (const Json& each : member_or_null(config, "history")) {
    if (member_or_null(each, "empty_layer") != true)
      steps.push_back(step_of(text_or_none(each, "created_by")));
  }
  std::vector<ImageLayer> layers;
  layers.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    // A list of another length cannot be matched with the layers.
    layers.push_back({i + 1, digests.size() == count && is_digest(digests[i]) ? digests[i] : "",
                      steps.size() == count ? steps[i] : ""});
  }
  return layers;
}

/// An engine takes it from /etc/passwd, which is not kept.
void assume_home(const std::string& user, Variables& variables) {
  const std::string name = user.substr(0, user.find(':'));
  if (name.empty() || name == "root" || name == "0") {
    variables.try_emplace("HOME", "/root");
  } else if (is_letter(name.front())) {
    variables.try_emplace("HOME", "/home/" + name);
  }
}

}  // namespace

bool is_digest(std::string_view text) {
  constexpr size_t kDigits = 64;
  return consume_prefix(text, "sha256:") && text.size() == kDigits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Manifest parse_manifest(std::string_view json) {
  return read_image_document(json, "manifest", [](const Json& document) {
    if (document.contains("manifests")) return index_of(document);
    if (document.contains("fsLayers"))
      throw Error("its manifest has Docker's first format, which engines no longer run");
    const Json& config = document.at("config");
    const std::string type = text_or_none(config, "mediaType");
    if (!type.empty() && !matches_pattern(type, "*.image.*"))
      throw Error(formatted("it is no container image, but an artifact of the type {}", type));
    Manifest manifest{.config = descriptor_of(config)};
    check_layer_count(member_or_null(document, "layers").size());
    for (const Json& each : member_or_null(document, "layers")) {
      if (text_or_none(each, "mediaType").ends_with("+encrypted"))
        throw Error("its layers are encrypted, and willrun does not read those");
      manifest.layers.push_back(descriptor_of(each));
    }
    return manifest;
  });
}

std::vector<SavedImage> parse_saved_images(std::string_view json) {
  return read_image_document(json, "manifest.json", [](const Json& document) {
    std::vector<SavedImage> images;
    for (const Json& each : document) {
      images.push_back({texts_or_none(each, "RepoTags"), each.at("Config").get<std::string>(),
                        texts_or_none(each, "Layers")});
      check_layer_count(images.back().layers.size());
    }
    return images;
  });
}

ContainerImage parse_image_config(std::string_view json, size_t layer_count) {
  return read_image_document(json, "configuration", [&](const Json& document) {
    const Json& config = member_or_null(document, "config");
    ContainerImage image{.platform = oci_platform(document),
                         .command = texts_or_none(config, "Entrypoint"),
                         .layers = layers_of(document, layer_count)};
    for (std::string& word : texts_or_none(config, "Cmd")) image.command.push_back(std::move(word));
    for (const std::string& setting : texts_or_none(config, "Env")) {
      const size_t sign = setting.find('=');
      if (sign != std::string::npos)
        image.variables[setting.substr(0, sign)] = setting.substr(sign + 1);
    }
    if (std::string folder = text_or_none(config, "WorkingDir"); folder.starts_with('/'))
      image.working_folder = std::move(folder);
    assume_home(text_or_none(config, "User"), image.variables);
    return image;
  });
}

}  // namespace willrun
