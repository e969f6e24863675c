// Decides from a path's content which kind of image it is, if any.

#include "image/image_source.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/text.h"
#include "formats/file_type.h"
#include "fs/archive_tree.h"
#include "fs/disk.h"
#include "fs/squashfs.h"
#include "host/files.h"
#include "image/layer_stack.h"
#include "image/layered_image.h"
#include "image/registry.h"
#include "image/sif.h"
#include "image/streamed_archive.h"
#include "image/system_facts.h"
#include "io/forward_source.h"
#include "io/stream_source.h"

namespace willrun {
namespace {

/// Enough to pass the small members that may come before a sign of an image.
constexpr size_t kTellingFront = 256U << 10U;

/// One whose files are at hand, and that has no layers.
class FlatImage final : public ImageSource {
 public:
  explicit FlatImage(OpenedImage image) : image_(std::move(image)) {}
  [[nodiscard]] OpenedImage open(size_t /*variant*/, Verify /*verify*/) override { return image_; }

 private:
  OpenedImage image_;
};

std::unique_ptr<ImageSource> as_root(std::shared_ptr<const NodeTree> files) {
  if (!is_root_file_system(*files)) return nullptr;
  return std::make_unique<FlatImage>(OpenedImage{{.engine = Engine::Unknown}, std::move(files)});
}

std::unique_ptr<ImageSource> image_in_sif(Source& file) {
  SifImage sif = open_sif(file);
  return std::make_unique<FlatImage>(OpenedImage{{.engine = Engine::Apptainer,
                                                  .platform = std::move(sif.platform),
                                                  .variables = std::move(sif.variables),
                                                  .command = std::move(sif.command)},
                                                 std::move(sif.files),
                                                 sif.has_overlay});
}

std::unique_ptr<ImageSource> root_in_tar(Source& tar, const Catalog& catalog) {
  auto files = std::make_shared<MemoryTree>();
  apply_facts(read_layer(tar, DigestOf::Stored, catalog), 0, *files);
  return as_root(std::move(files));
}

/// What `stored` unpacks to, or null if it is not compressed.
std::unique_ptr<Source> unpacking(Source& stored) {
  const auto codec = codec_of(identify(stored).type);
  if (!codec) return nullptr;
  const std::shared_ptr<Decoder> decoder = make_decoder(*codec, stored, {0, Source::kUnlimited});
  return std::make_unique<ForwardSource>(
      blocks_of([decoder](std::span<char> out) { return decoder->read(out); }), stored.budget());
}

std::unique_ptr<ImageSource> image_in_pipe(const std::string& path, const ImageReading& reading) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 40U;  // since its size is not known
  ForwardSource pipe(blocks_of(host::open_stream(path)),
                     std::make_shared<ReadBudget>(0, kMostBytes));
  const std::unique_ptr<Source> unpacked = unpacking(pipe);
  Source& tar = unpacked ? *unpacked : pipe;
  const Bytes front = tar.peek(0, kTellingFront);
  if (front.size() == 0) throw Error("it is empty");
  std::unique_ptr<ImageSource> image;
  if (starts_as_image_archive(front.text())) {
    image = image_in_files(read_image_archive(tar, reading), "", reading);
    tar.size();  // or the writer would be told of a broken pipe
  } else if (is_tar_header(front)) {
    image = root_in_tar(tar, reading.catalog);
  }
  if (!image)
    throw Error(
        "it is a pipe that holds no image or root file system; save anything else as a file");
  return image;
}

std::unique_ptr<ImageSource> image_in_file(const std::string& path, const std::string& name,
                                           const ImageReading& reading) {
  const FileTree& files = *reading.host.files;
  const auto file = files.open(path);
  if (is_sif(*file)) return image_in_sif(*file);
  const FileType type = identify(*file).type;
  if (type == FileType::Squashfs) return as_root(squashfs_tree(*file, 0));
  if (type == FileType::Tar) {
    if (!starts_as_image_archive(file->peek(0, kTellingFront).text())) return nullptr;
    return image_in_files(tar_tree(*open_with_progress(files, path, reading.progress), {}), name,
                          reading);
  }
  try {
    const std::unique_ptr<Source> tar = unpacking(*file);
    if (!tar || !starts_as_image_archive(tar->peek(0, kTellingFront).text())) return nullptr;
  } catch (const Error&) {
    return nullptr;  // the reader of other archives says what is wrong with it
  }
  const auto stored = open_with_progress(files, path, reading.progress);
  return image_in_files(read_image_archive(*unpacking(*stored), reading), name, reading);
}

std::unique_ptr<ImageSource> image_at(const std::string& path, const std::string& name,
                                      const ImageReading& reading) {
  const FileTree& files = *reading.host.files;
  const EntryType type = files.status(path).type;
  if (type == EntryType::File) return image_in_file(path, name, reading);
  if (type == EntryType::Other)
    return host::is_inherited_pipe(path) ? image_in_pipe(path, reading) : nullptr;
  if (files.real_path(path) == "/") return nullptr;
  const auto folder = rooted_folder(path);
  auto image = image_in_files(folder, name, reading);
  return image ? std::move(image) : as_root(folder);
}

}  // namespace

std::unique_ptr<ImageSource> find_image(const ImageReading& reading) {
  const std::string& path = reading.path;
  const FileTree& files = *reading.host.files;
  if (std::string_view reference = path; consume_prefix(reference, "docker://"))
    return stored_image(open_registry(reference, reading.host.variables), reading);
  if (files.exists(path)) return image_at(path, "", reading);
  if (path == "-") return image_in_pipe(path, reading);
  // As in layout:tag.
  for (size_t at = path.find(':', 2); at != std::string::npos; at = path.find(':', at + 1)) {
    if (files.exists(path.substr(0, at)))
      return image_at(path.substr(0, at), path.substr(at + 1), reading);
  }
  return nullptr;
}

bool is_sign_of_root(std::string_view member) {
  constexpr std::array kSigns = {".dockerenv", "etc/os-release", "usr/lib/os-release",
                                 "etc/ld.so.cache"};
  if (!consume_prefix(member, "./")) consume_prefix(member, "/");
  return contains(kSigns, member);
}

std::unique_ptr<ImageSource> find_archived_root(const ImageReading& reading) {
  const auto file = open_with_progress(*reading.host.files, reading.path, reading.progress);
  const FileType type = identify(*file).type;
  return type == FileType::Tar || codec_of(type) ? root_in_tar(*file, reading.catalog) : nullptr;
}

}  // namespace willrun
