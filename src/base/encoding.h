#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace willrun {

/// A text file's content as UTF-8, whether it was saved with a byte-order mark or as UTF-16.
std::string decode_text(std::string_view bytes);

/// Without a terminal's colour codes, and the others that start as they do.
std::string without_colour(std::string_view text);

/// With what editors and chat tools make of spaces, quotes and quoted lines undone.
std::string without_typography(std::string_view text);

/// `text` with every byte that is not valid UTF-8 written as \xNN.
std::string valid_utf8(std::string_view text);

/// Like valid_utf8, and escapes whatever could move a terminal's cursor or reorder its line.
std::string printable(std::string_view text);

struct Character {
  uint32_t code = 0;
  size_t length = 0;  // 0 where the bytes are not UTF-8
};

/// Of text that is not empty.
Character first_character(std::string_view text);

/// The number of characters in valid UTF-8.
size_t character_count(std::string_view text);

}  // namespace willrun
