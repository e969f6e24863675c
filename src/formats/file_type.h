#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "io/decoder.h"
#include "io/source.h"

namespace willrun {

enum class FileType : uint8_t {
  Elf,
  Coff,
  MachO,
  MetalLibrary,
  Cubin,
  AmdCodeObject,
  Ptx,
  Blobs,  // fatbins, offload bundles or Intel images with nothing around them
  Kpack,
  Ar,
  Zip,
  Tar,
  Gzip,
  Zstd,
  Xz,
  Bzip2,
  Squashfs,
  Unreadable,  // it may hold GPU code, in a format that willrun does not read
  Other,
};

struct Identity {
  FileType type = FileType::Other;
  std::string_view description;  // for Unreadable: "a 7z archive"
};

/// What `source` is, by its content alone.
Identity identify(Source& source);

bool is_sif_header(Bytes front);

/// What unpacks a file of this type; nothing unless it is one compressed stream.
std::optional<Codec> codec_of(FileType type);

}  // namespace willrun
