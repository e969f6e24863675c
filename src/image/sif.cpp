// A SIF starts with a line that lets it be run, then "SIF_MAGIC" at 32, and at 88 and 96 the count
// and offset of its descriptors. Each has 585 bytes with no padding: the object's type at 0,
// whether it is in use at 4, and its offset at 17. A partition's goes on at 201 with its file
// system, its role and its architecture (sylabs/sif, pkg/sif). The primary partition is the root.

#include "image/sif.h"

#include <array>
#include <optional>

#include "base/format.h"
#include "base/text.h"
#include "formats/file_type.h"
#include "fs/squashfs.h"
#include "image/sif_scripts.h"

namespace willrun {
namespace {

enum class SifFileSystem : uint8_t { Squashfs = 1, Ext3 = 2, Encrypted = 5 };

struct SifPartition {
  uint64_t offset = 0;
  uint32_t file_system = 0;
  std::string cpu;
};

std::string sif_cpu(std::string_view code) {
  constexpr std::array<std::string_view, 13> kCpus = {
      "",     "x86",    "x86_64", "arm",      "aarch64", "ppc64",  "ppc64le",
      "mips", "mipsel", "mips64", "mips64el", "s390x",   "riscv64"};
  const uint64_t number = parse_number(code).value_or(0);
  return std::string(number < kCpus.size() ? kCpus.at(number) : "");
}

SifPartition find_primary_partition(Source& file, bool& has_overlay) {
  constexpr uint64_t kDescriptorSize = 585;
  constexpr uint64_t kMostDescriptors = 16384;  // the tools make room for 48
  constexpr uint32_t kPartition = 0x4004;
  constexpr uint32_t kPrimary = 2;
  constexpr uint32_t kOverlay = 4;
  const Bytes header = file.read(0, 128, "the SIF header");
  const uint64_t count = header.u64(88);
  if (count > kMostDescriptors)
    throw LimitError(formatted("it holds more than the limit of {} objects", kMostDescriptors));
  const Bytes table = file.read(header.u64(96), count * kDescriptorSize, "the SIF's table");
  std::optional<SifPartition> primary;
  for (uint64_t at = 0; at < table.size(); at += kDescriptorSize) {
    const Bytes descriptor = table.slice(at, kDescriptorSize);
    if (descriptor.u32(0) != kPartition || descriptor.u8(4) == 0) continue;
    has_overlay = has_overlay || descriptor.u32(205) == kOverlay;
    if (descriptor.u32(205) != kPrimary) continue;
    if (primary) throw Error("corrupt SIF: it has two primary partitions");
    primary = {descriptor.u64(17), descriptor.u32(201), sif_cpu(descriptor.slice(209, 2).text())};
  }
  if (primary) return *primary;
  throw Error(
      "this SIF has no primary partition; if it is an OCI-SIF, check the image that it was made "
      "from");
}

void require_squashfs(uint32_t file_system) {
  const auto is = [&](SifFileSystem each) { return file_system == static_cast<uint32_t>(each); };
  if (is(SifFileSystem::Squashfs)) return;
  if (is(SifFileSystem::Encrypted))
    throw UnsupportedError("this SIF is encrypted; check the image before it is encrypted");
  throw UnsupportedError(formatted(
      "this SIF holds {}, and willrun reads only squashfs; convert it with apptainer build",
      is(SifFileSystem::Ext3) ? "an ext3 file system" : "a file system of no known kind"));
}

Variables read_sif_variables(const FileTree& files) {
  constexpr size_t kMostScripts = 256;
  const std::string folder = "/.singularity.d/env/";
  ShellScope scope(
      Variables{{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}});
  std::vector<std::string> names = files.names_in(folder);
  std::erase_if(names, [](const std::string& name) {
    return name.starts_with('.') || !name.ends_with(".sh");
  });
  if (names.size() > kMostScripts)
    throw LimitError(formatted("{} holds more than the limit of {} scripts", folder, kMostScripts));
  for (const std::string& name : names)
    scope.run(files.read_text(folder + name, ShellScope::kMostBytes));
  return scope.exported();
}

/// The runscript of a converted image keeps both lists as quoted words in a variable.
std::vector<std::string> read_sif_command(const FileTree& files, const Variables& variables) {
  ShellScope scope(variables);
  scope.run(files.read_text("/.singularity.d/runscript", ShellScope::kMostBytes));
  return scope.words(scope.value("OCI_ENTRYPOINT") + " " + scope.value("OCI_CMD"));
}

}  // namespace

bool is_sif(Source& file) { return is_sif_header(file.peek(0, 64)); }

SifImage open_sif(Source& file) {
  if (!is_sif(file)) throw Error("it is not a SIF");
  SifImage image;
  const SifPartition partition = find_primary_partition(file, image.has_overlay);
  require_squashfs(partition.file_system);
  image.files = squashfs_tree(file, partition.offset);
  image.platform = {"linux", partition.cpu};
  image.variables = read_sif_variables(*image.files);
  image.command = read_sif_command(*image.files, image.variables);
  return image;
}

}  // namespace willrun
