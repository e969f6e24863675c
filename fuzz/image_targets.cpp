#include "image_targets.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "app/image_check.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/without_login.h"
#include "cache/facts_cache.h"
#include "fs/archive/tar.h"
#include "fs/memory_tree.h"
#include "host/files.h"
#include "image/credentials.h"
#include "image/layer_reader.h"
#include "image/layered_image.h"
#include "image/manifest.h"
#include "image/reference.h"
#include "image/sif_scripts.h"
#include "image/streamed_archive.h"
#include "io/forward_source.h"
#include "io/inflate.h"
#include "io/sha256.h"
#include "machine/cluster/node_list.h"
#include "machine/cluster/nodes.h"
#include "machine/groups.h"
#include "machine/named.h"
#include "net/headers.h"
#include "net/url.h"
#include "steps.h"
#include "tree.h"

namespace willrun::fuzz {
namespace {

constexpr std::string_view kInputPath = "/input";

/// So that one parser's refusal does not keep the input from the next.
template <typename Step>
void attempt(const Step& step) {
  try {
    step();
  } catch (const Error&) {
    return;
  }
}

/// One that may use cuda-compat, one that may not, one with an Arm CPU, and the other vendors.
const DevicesReport& nodes() {
  static const DevicesReport named{
      parse_named_machines("a100@535.104.05,RTX 4090@550.54.14,gh200,gfx90a,bmg", catalog())};
  return named;
}

class InputContent final : public FileContent {
 public:
  explicit InputContent(std::string_view input) : input_(input) {}

  [[nodiscard]] std::unique_ptr<Source> open(OnRead /*on_read*/) const override {
    return source_of(input_).clone();
  }

 private:
  std::string input_;
};

/// On a system that has no file but the input, and no cache.
CheckRequest request_with(std::string_view input) {
  auto files = std::make_shared<MemoryTree>();
  files->add_file(kInputPath, input.size(), std::make_shared<const InputContent>(input));
  CheckRequest request = request_for({}, nodes());
  request.target.files = std::move(files);
  request.target.variables = {{"WILLRUN_CACHE_MB", "0"}};
  return request;
}

void check_as_file(std::string_view input) {
  const CheckRequest request = request_with(input);
  Checker checker(request, catalog(), false);
  checker.add_path(std::string(kInputPath), {});
  render(std::move(checker).finish());
}

void check_and_inspect(ImageSource& image) {
  const std::vector<Machine>& all = nodes().machines;
  attempt([&] {
    ImageCheck checked = check_image(image, "input", all, request_with(""), catalog());
    CheckReport report{
        .results = std::move(checked.results), .machines = all, .groups = group_machines(all)};
    report.images = std::move(checked.images);
    if (checked.environment) report.environments.push_back(std::move(*checked.environment));
    render(report);
  });
  render(InspectReport{{inspect_image(image, "input", catalog())}});
}

void check_as_stream(std::string_view input) {
  const auto read = [rest = input](std::span<char> out) mutable {
    const size_t length = rest.copy(out.data(), out.size());
    rest.remove_prefix(length);
    return length;
  };
  ForwardSource pipe(blocks_of(read), source_of(std::string(input)).budget());
  const std::string path = "-";
  const Target host = request_with("").target;
  const Progress progress;
  const ImageReading reading{path, host, catalog(), progress};
  const auto image = image_in_files(read_image_archive(pipe, reading), "", reading);
  if (image) check_and_inspect(*image);
}

/// Of each member that is named after a digest other than its own: that one, and its own.
std::map<std::string, std::string> wrong_digests(const std::string& archive) {
  std::map<std::string, std::string> wrong;
  MemorySource tar = source_of(archive);
  attempt([&] {
    for_each_tar_entry(tar, [&](const TarEntry& entry) {
      const std::string named = digest_in_name(entry.name);
      if (named.empty() || entry.type != TarEntry::Type::File) return true;
      const auto [offset, size] = entry.content;
      std::string own = sha256_of(tar.read(offset, size, "a member").text());
      if (!named.ends_with(own)) wrong[named.substr(named.find(':') + 1)] = std::move(own);
      return true;
    });
  });
  return wrong;
}

/// A new digest changes the document that names it, so each round mends one level.
std::string with_digests(std::string archive) {
  constexpr int kLevels = 4;  // a layer, its configuration, their manifest and an index
  for (int level = 0; level < kLevels; ++level) {
    for (const auto& [named, own] : wrong_digests(archive)) {
      for (size_t at = archive.find(named); at != std::string::npos;
           at = archive.find(named, at + own.size()))
        archive.replace(at, own.size(), own);
    }
    archive = with_tar_checksums(std::move(archive));
  }
  return archive;
}

class StackedImage final : public ImageSource {
 public:
  StackedImage(std::string_view config, const std::vector<std::shared_ptr<const LayerFacts>>& facts)
      : image_(parse_image_config(config, facts.size())) {
    for (size_t i = 0; i < facts.size(); ++i) apply_facts(facts[i], i + 1, *root_);
  }

  [[nodiscard]] OpenedImage open(size_t /*variant*/, Verify /*verify*/) override {
    return {image_, root_};
  }

 private:
  ContainerImage image_;
  std::shared_ptr<MemoryTree> root_ = std::make_shared<MemoryTree>();
};

/// The footer is the index's size in 16 hex digits, and its CRC-32 in 8.
std::string with_index_checksum(std::string_view saved) {
  constexpr size_t kFooterSize = 24;
  if (saved.size() < kFooterSize) return std::string(saved);
  const size_t end = saved.size() - kFooterSize;
  const uint64_t size =
      std::min<uint64_t>(parse_number(saved.substr(end, 16), 16).value_or(0), end);
  return formatted("{}{:08x}", saved.substr(0, end + 16),
                   update_crc32(0, saved.substr(end - size, size)));
}

/// Null where the cache refuses it.
std::shared_ptr<const LayerFacts> load_saved(std::string_view saved) {
  const Tree home("");
  const FactsCache cache({{"XDG_CACHE_HOME", home.folder()}}, catalog());
  // Only the cache knows what it calls a layer's file.
  LayerFacts empty;
  empty.digest = "sha256:" + sha256_of("");
  empty.kept = std::make_shared<Spool>(0);
  save_layer_facts(cache, empty);
  const std::string folder = cache.describe().folder;
  host::write_file(join_path(folder, host::list_folder(folder).at(0).name), std::string(saved));
  return find_layer_facts(cache, empty.digest, false);
}

/// What is sent or shown must not hold a line's end, or any other control character.
void require_printable(const std::string& text) {
  if (printable(text) != text) throw std::logic_error("not printable: " + printable(text));
}

void follow_location(std::string_view text, std::string_view location) {
  const Url url = Url::parse(text).resolve(location);
  require_printable(url.text());
  static_cast<void>(url.is_loopback());
  try {
    if (Url::parse(url.text()).has_origin_of(url)) return;
  } catch (const Error& error) {
    throw std::logic_error(std::string("our own URL does not parse: ") + error.what());
  }
  throw std::logic_error("the text of a URL leads to another server: " + url.text());
}

/// It runs on some NVIDIA GPUs and not on others, so that a mixed cluster gets an affinity.
Artifact build_for_hopper() {
  Artifact artifact{.path = "input"};
  MemorySource ptx = source_of(".version 8.0\n.target sm_90\n.address_size 64\n");
  ContentReader(catalog(), DataSearch::Always, {}).read(ptx, {.path = "k.ptx"}, artifact);
  if (artifact.files.empty()) throw std::logic_error("the build has no GPU code");
  return artifact;
}

}  // namespace

void images(std::string_view input) {
  const std::string archive = with_digests(with_tar_checksums(std::string(input)));
  check_as_file(archive);
  check_as_stream(archive);
}

void layers(std::string_view input) {
  const std::string_view config = input.substr(0, input.find(kTreeMark));
  std::vector<std::shared_ptr<const LayerFacts>> facts;
  for (input.remove_prefix(config.size()); consume_prefix(input, kTreeMark);) {
    const std::string_view tar = input.substr(0, input.find(kTreeMark));
    input.remove_prefix(tar.size());
    MemorySource blob = source_of(with_tar_checksums(std::string(tar)));
    facts.push_back(read_layer(blob, DigestOf::Stored, catalog()));
  }
  StackedImage image(config, facts);
  check_and_inspect(image);
}

void saved_layers(std::string_view input) {
  const auto loaded = load_saved(with_index_checksum(input));
  if (!loaded) return;
  attempt([&] { static_cast<void>(loaded->is_intact()); });
  // Without `saved_as`, the checksums of its files' pieces are not compared.
  auto facts = std::make_shared<LayerFacts>();
  facts->index = loaded->index;
  facts->kept = loaded->kept;
  StackedImage image(R"({"os": "linux", "config": {"Cmd": ["/app/serve"]}})", {facts});
  check_and_inspect(image);
}

void squashfs(std::string_view input) {
  if (!input.starts_with("#!/bin/sh")) {
    packaged(input);
    return;
  }
  ShellScope scope(Variables{{"PATH", "/bin"}});
  scope.run(input);
  static_cast<void>(scope.exported());
  static_cast<void>(scope.words(scope.value("OCI_ENTRYPOINT")));
}

void packaged(std::string_view input) {
  check_as_file(input);
  read_and_judge(input);
}

void registries(std::string_view input) {
  const std::string_view first = input.substr(0, input.find('\n'));
  attempt([&] { follow_location(first, input.substr(std::min(first.size() + 1, input.size()))); });
  attempt([&] {
    static_cast<void>(without_login(formatted("docker://{}", first)));
    const ImageReference name = ImageReference::parse(first);
    require_printable(name.server() + name.repository + name.tag + name.digest);
  });
  attempt([&] {
    const ResponseHead head = ResponseHead::parse(input);
    static_cast<void>(head.challenges());
    static_cast<void>(head.range());
    static_cast<void>(head.retry_after({}));
  });
  static_cast<void>(LoginSettings::parse(input, ImageReference::parse("h.example:5000/a/b:1")));
}

void clusters(std::string_view input) {
  static const Artifact build = build_for_hopper();
  static_cast<void>(is_from_kubectl(input));
  DevicesReport found{cluster_machines(input, catalog())};
  // A short label gives a node hundreds of GPUs, and listing them all would stall the search.
  found.machines.resize(std::min<size_t>(found.machines.size(), 6));
  render(found);
  judge_and_render(build, found);
}

}  // namespace willrun::fuzz
