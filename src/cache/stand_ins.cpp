// A binary is its headers and its summary as texts, whether its symbols are known, and the items
// that hold those. A symbol is what it is 1, then its
// name, version and library, each ending in a NUL.
//
// A source is the item of its text, its size 4, whether it may test the CPU 1, and then imports and
// strings: a Reach 1, which for a string is None, and a text.

#include "cache/stand_ins.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "cache/summary_coding.h"
#include "loader/library_summary.h"
#include "pyenv/binary_strings.h"

namespace willrun {
namespace {

enum class SymbolRole : uint8_t { Defined, Used, DefinedVersion, NeededVersion };

class SymbolWriter final : public SymbolSink {
 public:
  explicit SymbolWriter(BlockWriter& blocks) : blocks_(&blocks) {}

  void define(std::string_view name, std::string_view version) override {
    add(SymbolRole::Defined, name, version, "");
  }
  void use(std::string_view name, std::string_view version, std::string_view library) override {
    add(SymbolRole::Used, name, version, library);
  }
  void define_version(std::string_view version) override {
    add(SymbolRole::DefinedVersion, "", version, "");
  }
  void need_version(std::string_view version, std::string_view library) override {
    add(SymbolRole::NeededVersion, "", version, library);
  }

  /// Returns the items.
  std::string finish() && {
    flush();
    return std::move(items_);
  }

 private:
  void add(SymbolRole role, std::string_view name, std::string_view version,
           std::string_view library) {
    constexpr size_t kFullItem = 256U << 10U;
    put_integer(pending_, static_cast<uint8_t>(role), 1);
    for (const std::string_view text : {name, version, library}) pending_.append(text) += '\0';
    if (pending_.size() >= kFullItem) flush();
  }

  void flush() {
    blocks_->add_alone(pending_).encode(items_);
    pending_.clear();
  }

  BlockWriter* blocks_;
  std::string pending_;
  std::string items_;
};

std::string_view take_c_string(std::string_view& bytes) {
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(text.size() + 1, bytes.size()));
  return text;
}

void replay_symbols(std::string_view bytes, SymbolSink& sink) {
  while (!bytes.empty()) {
    const auto role = static_cast<SymbolRole>(bytes.front());
    bytes.remove_prefix(1);
    const std::string_view name = take_c_string(bytes);
    const std::string_view version = take_c_string(bytes);
    const std::string_view library = take_c_string(bytes);
    if (role == SymbolRole::Defined) sink.define(name, version);
    if (role == SymbolRole::Used) sink.use(name, version, library);
    if (role == SymbolRole::DefinedVersion) sink.define_version(version);
    if (role == SymbolRole::NeededVersion) sink.need_version(version, library);
  }
}

class KeptBinary final : public StringsSummary, public LibrarySummary {
 public:
  KeptBinary(std::string_view bytes, std::shared_ptr<const BlockReader> blocks)
      : blocks_(std::move(blocks)) {
    FieldReader fields(bytes);
    headers_ = decode_headers(fields.text());
    decode_summary(fields.text(), *this);
    has_symbols_ = fields.integer(1) != 0;
    while (fields.has_more()) {
      const BlockItem item = BlockItem::decode(fields);
      // No damage can then have one block read again and again.
      if (item.size == 0) continue;
      if (!symbols_.empty() && item.block <= symbols_.back().block) blocks_->throw_damaged();
      symbols_.push_back(item);
    }
  }

  [[nodiscard]] LibraryHeaders headers() const override { return headers_; }

  bool read_symbols(SymbolSink& sink) const override {
    for (const BlockItem item : symbols_) replay_symbols(blocks_->copy(item), sink);
    return has_symbols_;
  }

 private:
  std::shared_ptr<const BlockReader> blocks_;
  LibraryHeaders headers_;
  bool has_symbols_ = false;
  std::vector<BlockItem> symbols_;
};

struct KeptSource final : SourceSummary {
  std::shared_ptr<const BlockReader> blocks;
};

}  // namespace

std::string encode_binary(Source& file, const FileSummary& summary, BlockWriter& blocks) {
  const LibraryHeaders headers = read_library_headers(file);
  std::string bytes;
  put_text(bytes, encode_headers(headers));
  put_text(bytes, encode_summary(summary));
  SymbolWriter symbols(blocks);
  const bool has_symbols =
      headers.damage.empty() && read_library_symbols(file, headers.layout.platform, symbols);
  put_integer(bytes, has_symbols ? 1 : 0, 1);
  return bytes + std::move(symbols).finish();
}

std::shared_ptr<const FileSummary> decode_binary(std::string_view bytes,
                                                 std::shared_ptr<const BlockReader> blocks) {
  return std::make_shared<const KeptBinary>(bytes, std::move(blocks));
}

std::string encode_source(const SourceDigest& digest, BlockItem text) {
  std::string bytes;
  text.encode(bytes);
  put_integer(bytes, digest.size, 4);
  put_integer(bytes, digest.may_test_cpu ? 1 : 0, 1);
  for (const Import& each : digest.scan.imports) {
    put_integer(bytes, static_cast<uint8_t>(each.reach), 1);
    put_text(bytes, each.module);
  }
  for (const std::string_view string : digest.scan.strings) {
    put_integer(bytes, static_cast<uint8_t>(Reach::None), 1);
    put_text(bytes, string);
  }
  return bytes;
}

std::shared_ptr<const FileSummary> decode_source(BlockItem item,
                                                 std::shared_ptr<const BlockReader> blocks) {
  auto source = std::make_shared<KeptSource>();
  FieldReader fields(blocks->view(item));
  source->blocks = std::move(blocks);
  BlockItem::decode(fields);
  SourceDigest& digest = source->digest;
  digest.size = fields.integer(4);
  digest.may_test_cpu = fields.integer(1) != 0;
  while (fields.has_more()) {
    const auto reach = static_cast<Reach>(fields.integer(1));
    if (reach < Reach::None) {
      digest.scan.imports.push_back({std::string(fields.text()), reach});
    } else {
      digest.scan.strings.push_back(fields.text());
    }
  }
  return source;
}

BlockItem text_of_source(std::string_view bytes) {
  FieldReader fields(bytes);
  return BlockItem::decode(fields);
}

}  // namespace willrun
