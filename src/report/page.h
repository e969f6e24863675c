#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace willrun {

struct TextStyle {
  bool colour = false;
  bool verbose = false;
  bool with_machines = false;   // a check starts with what the machines have
  bool is_public = false;       // it is for a bug report, so a log's own words are left out
  std::optional<size_t> width;  // where lines are wrapped; never, if empty
};

enum class Ink : uint8_t { Plain, Bold, Dim, Green, Yellow, Red };

struct Cell {
  std::string text;
  Ink ink = Ink::Plain;
};

/// Rows of cells.
using CellGrid = std::vector<std::vector<Cell>>;

/// Text for a terminal. Everything written through it is escaped, so that a file's name cannot
/// send the terminal commands.
class Page {
 public:
  explicit Page(const TextStyle& style) : style_(style) {}

  /// Cells with two spaces between them.
  void line(const std::vector<Cell>& cells, size_t indent = 0);
  /// A label in a column of its own, and text that wraps beside it.
  void labelled(const Cell& label, std::string_view text);
  /// A line to paste, under a labelled one. It is never wrapped.
  void command(std::string_view text);
  /// Aligned columns, of which the last wraps.
  void table(const std::vector<std::vector<Cell>>& rows, size_t indent = 0);
  /// An empty line, unless the page is empty or ends with one.
  void gap();

  /// Makes room for labels longer than a verdict, from here on. 0 gives the usual room again.
  void widen_labels(size_t width) { wider_labels_ = width; }

  [[nodiscard]] std::optional<size_t> width() const { return style_.width; }
  [[nodiscard]] bool verbose() const { return style_.verbose; }
  [[nodiscard]] bool is_public() const { return style_.is_public; }
  [[nodiscard]] std::string text() && { return std::move(text_); }

 private:
  void write(std::string_view safe_text, Ink ink);
  void write_wrapped(const Cell& cell, size_t column);
  void write_row(const std::vector<Cell>& cells, const std::vector<size_t>& widths, size_t indent);

  [[nodiscard]] size_t label_width() const;

  TextStyle style_;
  size_t wider_labels_ = 0;
  std::string text_;
};

}  // namespace willrun
