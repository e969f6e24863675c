#include "image/system_facts.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "formats/binary_reader.h"
#include "formats/object/symbols.h"

namespace willrun {
namespace {

/// The path of the C library for a 64-bit CPU; empty where there is none.
std::string c_library_path(const FileTree& root) {
  for (const char* folder :
       {"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib/aarch64-linux-gnu",
        "/usr/lib/aarch64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib"}) {
    if (std::string path = join_path(folder, "libc.so.6"); root.exists(path)) return path;
  }
  for (const std::string& name : root.names_in("/lib")) {
    if (name.starts_with("ld-musl-")) return "/lib/" + name;
  }
  return {};
}

std::string os_release_path(const FileTree& root) {
  for (const char* path : {"/etc/os-release", "/usr/lib/os-release"}) {
    if (root.exists(path)) return path;
  }
  return {};
}

class GlibcVersions final : public SymbolSink {
 public:
  void define(std::string_view /*name*/, std::string_view /*version*/) override {}

  void define_version(std::string_view version) override {
    if (consume_prefix(version, "GLIBC_")) newest = std::max(newest, Version::parse(version));
  }

  std::optional<Version> newest;
};

Platform platform_of_files(const FileTree& root) {
  for (const std::string& path : {c_library_path(root), std::string("/bin/sh")}) {
    try {
      const auto file = root.open(path);
      if (const auto layout = read_host_layout(*file, identify(*file).type))
        return layout->platform;
    } catch (const Error&) {
      continue;
    }
  }
  return {"linux"};
}

}  // namespace

bool is_root_file_system(const FileTree& files) {
  return !os_release_path(files).empty() || files.exists("/etc/ld.so.cache") ||
         (files.is_folder("/etc") && !c_library_path(files).empty());
}

void complete_from_files(ContainerImage& image, const FileTree& root) {
  constexpr size_t kLongestName = 80;
  if (image.platform.cpu.empty()) image.platform = platform_of_files(root);
  if (image.platform.os.empty()) image.platform.os = "linux";
  image.variables.try_emplace("PATH",
                              "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  const std::string release = root.read_text(os_release_path(root));
  for (const char* key : {"PRETTY_NAME", "NAME", "ID"}) {
    const auto parts = split(value_of(release, key, '='), "\"'");
    if (image.os_name.empty() && !parts.empty())
      image.os_name = parts.front().substr(0, kLongestName);
  }
}

std::optional<CLibrary> find_c_library(const FileTree& root) {
  const std::string path = c_library_path(root);
  if (path.empty()) return std::nullopt;
  if (base_name(path).starts_with("ld-musl-")) return CLibrary{Libc::Musl};
  GlibcVersions versions;
  try {
    read_elf_symbols(*root.open(path), versions);
  } catch (const Error&) {
    return CLibrary{};  // the loader says what is wrong with it
  }
  return CLibrary{Libc::Glibc, versions.newest};
}

}  // namespace willrun
