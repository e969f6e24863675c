#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "cache/blocks.h"
#include "fs/file_tree.h"
#include "pyenv/source_summary.h"

// Summaries that stand in for a file altogether, as items in blocks. Decoding throws Error for
// bytes that are none.

namespace willrun {

/// `summary` is what `environment_retention` made of `file`. The symbols go into `blocks`.
std::string encode_binary(Source& file, const FileSummary& summary, BlockWriter& blocks);
/// The result is a StringsSummary and a LibrarySummary.
std::shared_ptr<const FileSummary> decode_binary(std::string_view bytes,
                                                 std::shared_ptr<const BlockReader> blocks);

/// `text` is where the source itself was kept, if it was.
std::string encode_source(const SourceDigest& digest, BlockItem text);
/// The result is a SourceSummary, whose strings lie in `blocks`.
std::shared_ptr<const FileSummary> decode_source(BlockItem item,
                                                 std::shared_ptr<const BlockReader> blocks);
BlockItem text_of_source(std::string_view bytes);

}  // namespace willrun
