// A layer's index is a run of entries, in the order of its tar. Integers are little-endian.
//
//   type 1, is_executable 1, size 8, then the name, the link's target, the pieces and the summary,
//   each as a length of 4 and that many bytes.
//
// A piece is a run of a file's bytes in the spool: offset 8, size 8, place 8 and CRC-32 4. An image
// has 100,000 files and a check opens few of them, so pieces and summaries are decoded on use.

#include "image/layer_facts.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/text.h"
#include "cache/fields.h"
#include "cache/summary_coding.h"
#include "io/inflate.h"

namespace willrun {
namespace {

constexpr size_t kPieceSize = 28;

struct IndexEntry {
  LayerEntry entry;
  std::string_view pieces;
  std::string_view summary;
};

template <typename Visitor>
void for_each_index_entry(std::string_view index, Visitor visit) {
  for (FieldReader fields(index); fields.has_more();) {
    IndexEntry next;
    next.entry.type = static_cast<TarEntry::Type>(fields.integer(1));
    next.entry.is_executable = fields.integer(1) != 0;
    next.entry.size = fields.integer(8);
    next.entry.name = fields.text();
    next.entry.target = fields.text();
    next.pieces = fields.text();
    next.summary = fields.text();
    visit(std::move(next));
  }
}

std::vector<Spool::Piece> decode_pieces(std::string_view coded) {
  const Bytes bytes(coded);
  std::vector<Spool::Piece> pieces;
  for (size_t at = 0; at < bytes.size(); at += kPieceSize)
    pieces.push_back({{bytes.u64(at), bytes.u64(at + 8)}, bytes.u64(at + 16), bytes.u32(at + 24)});
  return pieces;
}

bool has_checksums(const std::vector<Spool::Piece>& pieces, const Spool& spool) {
  constexpr uint64_t kBlockSize = 64U << 10U;
  std::string block;
  for (const Spool::Piece& piece : pieces) {
    if (!fits(piece.at, piece.extent.size, spool.size())) return false;
    uint32_t crc = 0;
    for (uint64_t done = 0; done < piece.extent.size; done += block.size()) {
      block.resize(std::min(kBlockSize, piece.extent.size - done));
      spool.read(piece.at + done, block);
      crc = update_crc32(crc, block);
    }
    if (crc != piece.crc32) return false;
  }
  return true;
}

std::string_view key_of_layer(std::string_view digest) {
  return consume_prefix(digest, "sha256:") ? digest : "";
}

class LayerFile final : public FileContent {
 public:
  LayerFile(std::shared_ptr<const LayerFacts> facts, size_t layer, const IndexEntry& coded)
      : facts_(std::move(facts)),
        layer_(layer),
        size_(coded.entry.size),
        pieces_(coded.pieces),
        summary_(coded.summary) {}

  [[nodiscard]] size_t layer() const { return layer_; }

  [[nodiscard]] std::unique_ptr<Source> open(OnRead /*on_read*/) const override {
    std::vector<Spool::Piece> pieces = decode_pieces(pieces_);
    if (!facts_->saved_as.empty() && !is_verified_) {
      if (!has_checksums(pieces, *facts_->kept)) throw DamagedFacts(facts_->saved_as);
      is_verified_ = true;
    }
    return open_spooled(facts_->kept, size_, std::move(pieces),
                        std::make_shared<ReadBudget>(size_));
  }

  [[nodiscard]] std::shared_ptr<const FileSummary> summary() const override {
    return summary_.empty() ? nullptr : decode_summary(summary_);
  }

 private:
  std::shared_ptr<const LayerFacts> facts_;
  size_t layer_;
  uint64_t size_;
  std::string_view pieces_;  // these two lie in the index
  std::string_view summary_;
  mutable std::atomic<bool> is_verified_ = false;
};

}  // namespace

void LayerFacts::add_entry(const TarEntry& entry, const Retention::Kept& parts) {
  put_integer(index, static_cast<uint8_t>(entry.type), 1);
  put_integer(index, entry.is_executable ? 1 : 0, 1);
  put_integer(index, entry.content.size, 8);
  put_text(index, entry.name);
  put_text(index, entry.target);
  put_integer(index, parts.pieces.size() * kPieceSize, 4);
  for (const Spool::Piece& piece : parts.pieces) {
    for (const uint64_t value : {piece.extent.offset, piece.extent.size, piece.at})
      put_integer(index, value, 8);
    put_integer(index, piece.crc32, 4);
  }
  put_text(index, parts.summary ? encode_summary(*parts.summary) : "");
}

bool LayerFacts::is_intact() const {
  bool is_whole = true;
  for_each_index_entry(index, [&](const IndexEntry& each) {
    is_whole = is_whole && has_checksums(decode_pieces(each.pieces), *kept);
  });
  return is_whole;
}

std::shared_ptr<const LayerFacts> find_layer_facts(const FactsCache& cache,
                                                   const std::string& digest, bool verifies_all) {
  auto facts = std::make_shared<LayerFacts>();
  facts->digest = digest;
  const bool is_found = cache.find(key_of_layer(digest), "", [&](CacheEntry entry) {
    facts->saved_as = std::move(entry.path);
    facts->index = std::move(entry.index);
    facts->kept = std::move(entry.body);
    return !verifies_all || facts->is_intact();
  });
  return is_found ? facts : nullptr;
}

void save_layer_facts(const FactsCache& cache, const LayerFacts& facts) {
  cache.add(key_of_layer(facts.digest), "", facts.index, *facts.kept);
}

void apply_facts(const std::shared_ptr<const LayerFacts>& facts, size_t number, MemoryTree& lower) {
  std::vector<LayerEntry> entries;
  for_each_index_entry(facts->index, [&](IndexEntry each) {
    if (each.entry.type == TarEntry::Type::File)
      each.entry.content = std::make_shared<const LayerFile>(facts, number, each);
    entries.push_back(std::move(each.entry));
  });
  apply_layer(entries, lower);
}

size_t layer_number_of(const NodeTree& tree, const std::string& path) {
  const std::optional<Node> node = tree.resolve(path).node;
  const auto* file = node ? dynamic_cast<const LayerFile*>(node->content.get()) : nullptr;
  return file != nullptr ? file->layer() : 0;
}

}  // namespace willrun
