// A binary is its headers and its summary as texts, whether its symbols are known 1, how many it
// uses 4, the item of its definitions as SymbolTable saves them, and two texts of items. Those hold
// the names of its definitions, which are seldom wanted, and its other symbols. A symbol is what it
// is 1, then its name, version and library, each ending in a NUL.
//
// A source is the item of its text, its size 4, whether it may test the CPU 1, and then imports and
// strings: a Reach 1, which for a string is None, and a text.

#include "cache/stand_ins.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cache/summary_coding.h"
#include "loader/library_summary.h"
#include "pyenv/binary_strings.h"

namespace willrun {
namespace {

enum class SymbolRole : uint8_t { Defined, Used, DefinedVersion, NeededVersion };

/// Symbols, a block at a time.
class SymbolItems {
 public:
  explicit SymbolItems(BlockWriter& blocks) : blocks_(&blocks) {}

  void add(SymbolRole role, std::string_view name, std::string_view version,
           std::string_view library) {
    constexpr size_t kFullItem = 256U << 10U;
    put_integer(pending_, static_cast<uint8_t>(role), 1);
    for (const std::string_view text : {name, version, library}) pending_.append(text) += '\0';
    if (pending_.size() >= kFullItem) flush();
  }

  void finish(std::string& out) {
    flush();
    put_text(out, items_);
  }

 private:
  void flush() {
    if (!pending_.empty()) blocks_->add_alone(pending_).encode(items_);
    pending_.clear();
  }

  BlockWriter* blocks_;
  std::string pending_;
  std::string items_;
};

class SymbolWriter final : public SymbolSink {
 public:
  explicit SymbolWriter(BlockWriter& blocks) : blocks_(&blocks), names_(blocks), others_(blocks) {}

  void define(std::string_view name, std::string_view version) override {
    table_.define(name, version);
    names_.add(SymbolRole::Defined, name, version, "");
  }
  void use(std::string_view name, std::string_view version, std::string_view library) override {
    ++use_count_;
    others_.add(SymbolRole::Used, name, version, library);
  }
  void define_version(std::string_view version) override {
    others_.add(SymbolRole::DefinedVersion, "", version, "");
  }
  void need_version(std::string_view version, std::string_view library) override {
    others_.add(SymbolRole::NeededVersion, "", version, library);
  }

  void finish(std::string& out) {
    put_integer(out, use_count_, 4);
    blocks_->add_alone(table_.saved_definitions()).encode(out);
    names_.finish(out);
    others_.finish(out);
  }

 private:
  BlockWriter* blocks_;
  SymbolTable table_;
  SymbolItems names_;
  SymbolItems others_;
  size_t use_count_ = 0;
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
    use_count_ = fields.integer(4);
    definitions_ = BlockItem::decode(fields);
    names_ = fields.text();
    others_ = fields.text();
  }

  [[nodiscard]] LibraryHeaders headers() const override { return headers_; }

  bool fill(SymbolTable& table) const override {
    if (definitions_.size % 8 != 1) blocks_->throw_damaged();
    table.expect(0, use_count_);
    table.load_definitions(Bytes(blocks_->copy(definitions_)));
    replay(others_, table);
    return has_symbols_;
  }

  void read_definitions(SymbolSink& sink) const override { replay(names_, sink); }

 private:
  void replay(std::string_view items, SymbolSink& sink) const {
    if (items.size() % BlockItem::kCodedSize != 0) blocks_->throw_damaged();
    uint64_t least = 0;  // so that no damage can have one block read again and again
    for (FieldReader fields(items); fields.has_more();) {
      const BlockItem item = BlockItem::decode(fields);
      if (item.block < std::exchange(least, uint64_t{item.block} + 1)) blocks_->throw_damaged();
      replay_symbols(blocks_->copy(item), sink);
    }
  }

  std::shared_ptr<const BlockReader> blocks_;
  LibraryHeaders headers_;
  bool has_symbols_ = false;
  size_t use_count_ = 0;
  BlockItem definitions_;
  std::string names_;
  std::string others_;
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
  symbols.finish(bytes);
  return bytes;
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
