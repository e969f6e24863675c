#include "fs/archive_tree.h"

#include <algorithm>
#include <mutex>

#include "fs/archive/tar.h"
#include "fs/archive/zip.h"
#include "fs/memory_tree.h"
#include "fs/spool.h"
#include "io/stream_source.h"

namespace willrun {
namespace {

/// What is left of a file that has passed.
class RetainedFile final : public FileContent {
 public:
  RetainedFile(std::shared_ptr<const Spool> spool, uint64_t size, std::vector<Spool::Piece> pieces,
               std::shared_ptr<const FileSummary> summary = nullptr)
      : spool_(std::move(spool)),
        size_(size),
        pieces_(std::move(pieces)),
        summary_(std::move(summary)) {}

  [[nodiscard]] std::unique_ptr<Source> open(OnRead /*on_read*/) const override {
    return open_spooled(spool_, size_, pieces_, std::make_shared<ReadBudget>(size_));
  }
  [[nodiscard]] std::shared_ptr<const FileSummary> summary() const override { return summary_; }

 private:
  std::shared_ptr<const Spool> spool_;
  uint64_t size_;
  std::vector<Spool::Piece> pieces_;
  std::shared_ptr<const FileSummary> summary_;
};

/// Applies a Retention to the files of one archive.
class Retainer {
 public:
  explicit Retainer(Retention retention)
      : retention_(std::move(retention)), kept_(std::make_shared<Spool>(retention_.memory)) {}

  [[nodiscard]] Retention::Keep choose(const ArchivedFile& file, Source& content) const {
    return retention_.choose_for(file, content);
  }

  [[nodiscard]] std::shared_ptr<const FileContent> retain(const ArchivedFile& file,
                                                          Source& content) const {
    auto [pieces, summary] = retention_.apply(file, content, *kept_);
    return std::make_shared<const RetainedFile>(kept_, file.size, std::move(pieces),
                                                std::move(summary));
  }

 private:
  Retention retention_;
  std::shared_ptr<Spool> kept_;
};

/// A member's bytes, with the clone of the archive that they borrow.
class MemberSource final : public Source {
 public:
  MemberSource(std::unique_ptr<Source> archive, std::unique_ptr<Source> member)
      : Source(archive->budget()), archive_(std::move(archive)), member_(std::move(member)) {}

  uint64_t size() override { return member_->size(); }
  std::string_view fetch(uint64_t offset, size_t least, size_t useful) override {
    return member_->fetch(offset, least, useful);
  }
  [[nodiscard]] uint64_t lookback() const override { return member_->lookback(); }
  void keep(const std::vector<Extent>& extents) override { member_->keep(extents); }

 private:
  std::unique_ptr<Source> archive_;
  std::unique_ptr<Source> member_;
};

class TarMember final : public FileContent {
 public:
  TarMember(std::shared_ptr<const Source> tar, Extent extent)
      : tar_(std::move(tar)), extent_(extent) {}

  [[nodiscard]] std::unique_ptr<Source> open(OnRead /*on_read*/) const override {
    auto tar = tar_->clone();
    auto member = std::make_unique<SliceSource>(*tar, extent_);
    return std::make_unique<MemberSource>(std::move(tar), std::move(member));
  }

 private:
  std::shared_ptr<const Source> tar_;
  Extent extent_;
};

class ZipMember final : public FileContent {
 public:
  /// `retainer` is null for a member that is cheap to read in any order.
  ZipMember(std::shared_ptr<const Source> zip, ZipEntry entry,
            std::shared_ptr<const Retainer> retainer)
      : zip_(std::move(zip)), entry_(std::move(entry)), retainer_(std::move(retainer)) {}

  [[nodiscard]] std::unique_ptr<Source> open(OnRead on_read) const override {
    const FileContent* kept = retained();
    return kept != nullptr ? kept->open(std::move(on_read)) : unpack();
  }
  [[nodiscard]] std::shared_ptr<const FileSummary> summary() const override {
    const FileContent* kept = retained();
    return kept != nullptr ? kept->summary() : nullptr;
  }

 private:
  [[nodiscard]] std::unique_ptr<Source> unpack() const {
    auto zip = zip_->clone();
    auto member = open_zip_entry(*zip, entry_);
    return std::make_unique<MemberSource>(std::move(zip), std::move(member));
  }

  [[nodiscard]] const FileContent* retained() const {
    const std::scoped_lock lock(mutex_);
    if (retainer_) {
      const ArchivedFile file{entry_.name, entry_.size, entry_.is_executable()};
      const auto content = unpack();
      if (retainer_->choose(file, *content) == Retention::Keep::Summary)
        retained_ = retainer_->retain(file, *content);
      retainer_.reset();
    }
    return retained_.get();
  }

  std::shared_ptr<const Source> zip_;
  ZipEntry entry_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Retainer> retainer_;  // until the member is first wanted
  mutable std::shared_ptr<const FileContent> retained_;
};

}  // namespace

std::shared_ptr<const NodeTree> tar_tree(Source& tar, const Retention& retention) {
  auto tree = std::make_shared<MemoryTree>();
  const std::shared_ptr<const Source> seekable = tar.clone();
  const Retainer retainer(retention);
  const auto content_of = [&](const TarEntry& entry) -> std::shared_ptr<const FileContent> {
    if (seekable) return std::make_shared<const TarMember>(seekable, entry.content);
    SliceSource content(tar, entry.content);
    return retainer.retain({entry.name, entry.content.size, entry.is_executable}, content);
  };
  for_each_tar_entry(tar, [&](const TarEntry& entry) {
    switch (entry.type) {
      case TarEntry::Type::File:
        tree->add_file(entry.name, entry.content.size, content_of(entry), entry.is_executable);
        break;
      case TarEntry::Type::Folder: tree->add_folder(entry.name); break;
      case TarEntry::Type::Link: tree->add_link(entry.name, entry.target); break;
      case TarEntry::Type::HardLink: tree->add_hard_link(entry.name, entry.target); break;
      case TarEntry::Type::Device: tree->add(entry.name, {}); break;
    }
    return true;
  });
  return tree;
}

std::shared_ptr<const NodeTree> zip_tree(Source& zip, const Retention* retention) {
  constexpr uint64_t kDecoderWindow = StreamSource::kBlockSize * StreamSource::kWindowBlocks;
  const std::shared_ptr<const Source> seekable = zip.clone();
  if (!seekable) throw Error("a zip cannot be read as a stream, since its directory comes last");
  const auto retainer =
      retention != nullptr ? std::make_shared<const Retainer>(*retention) : nullptr;
  auto tree = std::make_shared<MemoryTree>();
  for (const ZipEntry& entry : read_zip_directory(zip, ZipFolders::Keep)) {
    if (entry.name.ends_with('/')) {
      tree->add_folder(entry.name);
    } else if (entry.is_link() && zip_obstacle(entry).empty()) {
      const auto target = open_zip_entry(zip, entry);
      tree->add_link(entry.name, std::string(target->peek(0, ReadBudget::kLongestName).text()));
    } else {
      const bool is_costly = entry.is_compressed() && entry.size > kDecoderWindow;
      tree->add_file(
          entry.name, entry.size,
          std::make_shared<const ZipMember>(seekable, entry, is_costly ? retainer : nullptr),
          entry.is_executable());
    }
  }
  return tree;
}

}  // namespace willrun
