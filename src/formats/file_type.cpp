#include "formats/file_type.h"

#include <array>

#include "formats/gpu/amd_code_object.h"
#include "formats/gpu/cuda_image.h"
#include "formats/gpu/fatbin.h"
#include "formats/gpu/intel_image.h"
#include "formats/gpu/metal_library.h"
#include "formats/gpu/offload_bundle.h"
#include "formats/object/coff.h"
#include "formats/object/mach_o.h"
#include "fs/archive/ar.h"
#include "fs/archive/tar.h"
#include "fs/squashfs.h"
#include "io/inflate.h"

namespace willrun {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view magic;
  Identity identity;
};

constexpr Identity unreadable(std::string_view description) {
  return {FileType::Unreadable, description};
}

constexpr std::array kSignatures = {
    Signature{kFatbinMagic, {FileType::Blobs}},
    Signature{kBundleMagic, {FileType::Blobs}},
    Signature{kOffloadBinaryMagic, {FileType::Blobs}},
    Signature{kSpirvMagic, {FileType::Blobs}},
    Signature{kArMagic, {FileType::Ar}},
    Signature{"PK\3\4", {FileType::Zip}},
    Signature{"PK\5\6", {FileType::Zip}},
    Signature{kGzipMagic, {FileType::Gzip}},
    Signature{kZstdMagic, {FileType::Zstd}},
    Signature{"\x50\x2A\x4D\x18", {FileType::Zstd}},  // a skippable frame, as pzstd writes first
    Signature{kXzMagic, {FileType::Xz}},
    Signature{"7z\xBC\xAF", unreadable("a 7z archive")},
    Signature{"\xED\xAB\xEE\xDB", unreadable("an RPM package")},
    Signature{"!<thin>\n", unreadable("a thin archive")},
    Signature{"BC\xC0\xDE", unreadable("LLVM bitcode")},
    Signature{"\0\0\xFF\xFF\1\0"sv, unreadable("an object for link-time code generation")},
    Signature{"KPAK\1", {FileType::Kpack}},
    Signature{"AKS2", unreadable("an AOTriton kernel archive")},
};

Identity identify_elf(Bytes front) {
  constexpr uint8_t kBigEndian = 2;
  if (front.size() < 20) return {FileType::Elf};
  if (front.u8(5) == kBigEndian) return unreadable("a big-endian ELF file");
  if (front.u16(18) == kCudaMachine) return {FileType::Cubin};
  if (front.u16(18) == kAmdgpuMachine) return {FileType::AmdCodeObject};
  return {is_intel_elf(front) ? FileType::Blobs : FileType::Elf};
}

}  // namespace

Identity identify(Source& source) {
  constexpr size_t kFrontSize = 4096;
  const Bytes front = source.peek(0, kFrontSize);
  // First, since a tar starts with a member's name, which may look like anything.
  if (is_tar_header(front)) return {FileType::Tar};
  if (front.starts_with(kElfMagic)) return identify_elf(front);
  if (is_mach_o(front)) return {FileType::MachO};
  if (is_squashfs(front)) return {FileType::Squashfs};
  if (is_sif_header(front)) return unreadable("a SIF image");
  if (is_metal_library(front)) return {FileType::MetalLibrary};
  if (is_intel_fat_binary(front)) return {FileType::Blobs};
  for (const Signature& signature : kSignatures) {
    if (front.starts_with(signature.magic)) return signature.identity;
  }
  // These magics are plain letters, so a text file could start with them.
  if (front.size() >= 10 && front.starts_with(kCompressedBundleMagic) && front.u8(5) == 0) {
    return {FileType::Blobs};
  }
  if (front.size() >= 10 && front.starts_with(kBzip2Magic) &&
      front.slice(4, 6).text() == "1AY&SY") {
    return {FileType::Bzip2};
  }
  if (is_pe_image(front) || is_coff_object(front)) return {FileType::Coff};
  return {is_ptx(front.text()) ? FileType::Ptx : FileType::Other};
}

bool is_sif_header(Bytes front) {
  constexpr std::string_view kMagic = "SIF_MAGIC\0"sv;
  return fits(32, kMagic.size(), front.size()) && front.slice(32, kMagic.size()).text() == kMagic;
}

std::optional<Codec> codec_of(FileType type) {
  switch (type) {
    case FileType::Gzip: return Codec::Gzip;
    case FileType::Zstd: return Codec::Zstd;
    case FileType::Xz: return Codec::Xz;
    case FileType::Bzip2: return Codec::Bzip2;
    default: return std::nullopt;
  }
}

}  // namespace willrun
