#include "base/shell.h"

#include <algorithm>
#include <optional>

#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

bool is_plain(std::string_view word, std::string_view also_plain) {
  return !word.empty() && std::ranges::all_of(word, [&](char c) {
    return is_letter(c) || is_digit(c) || also_plain.find(c) != std::string_view::npos;
  });
}

std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

/// For a word that cannot be shown as it is. Fish takes escapes without quotes.
std::string with_escapes(std::string_view word, Shell shell) {
  std::string text;
  while (!word.empty()) {
    const std::string_view character =
        word.substr(0, std::max<size_t>(first_character(word).length, 1));
    word.remove_prefix(character.size());
    if (character.size() > 1 ? printable(character) == character : is_plain(character, "_-./:")) {
      text += character;
      continue;
    }
    for (const char c : character) {
      const unsigned byte = static_cast<uint8_t>(c);
      text += shell == Shell::Fish ? formatted("\\X{:02x}", byte) : formatted("\\{:03o}", byte);
    }
  }
  return shell == Shell::Fish ? text : "$'" + text + "'";
}

std::string without_escapes(std::string_view text) {
  std::string word;
  while (!text.empty()) {
    const auto byte = text.front() == '\\' ? parse_number(text.substr(1, 3), 8) : std::nullopt;
    word += byte ? static_cast<char>(*byte) : text.front();
    text.remove_prefix(std::min<size_t>(byte ? 4 : 1, text.size()));
  }
  return word;
}

bool is_for_windows(Shell shell) { return shell == Shell::PowerShell || shell == Shell::Cmd; }

std::string always_quoted(std::string_view word, Shell shell) {
  std::string text = printable(word);
  if (text != word && !is_for_windows(shell)) return with_escapes(word, shell);
  switch (shell) {
    case Shell::Fish: return "'" + replaced(replaced(text, "\\", "\\\\"), "'", "\\'") + "'";
    case Shell::Csh: return "'" + replaced(replaced(text, "'", "'\\''"), "!", "\\!") + "'";
    case Shell::PowerShell:
      // It takes typographic single quotes for the plain one.
      for (const std::string_view quote : {"'", "\u2018", "\u2019", "\u201a", "\u201b"})
        text = replaced(text, quote, std::string(quote).append(quote));
      return "'" + text + "'";
    // No Windows name holds a double quote, and cmd has no way to keep one as text.
    case Shell::Cmd: return '"' + replaced(replaced(text, "\"", ""), "%", "\"^%\"") + '"';
    default: return "'" + replaced(text, "'", "'\\''") + "'";
  }
}

std::string quoted(std::string_view word, Shell shell) {
  return is_plain(word, is_for_windows(shell) ? "_-./:=+\\" : "_-./:=+,@")
             ? std::string(word)
             : always_quoted(word, shell);
}

std::string words_in(const std::vector<std::string>& words, Shell shell) {
  std::vector<std::string> parts;
  parts.reserve(words.size());
  for (const std::string& word : words) parts.push_back(quoted(word, shell));
  return join(parts, " ");
}

/// Empty where the command uses any syntax but spaces and quotes.
std::optional<std::vector<std::string>> posix_words(std::string_view command) {
  std::vector<std::string> words(1);
  for (size_t at = 0; at < command.size(); ++at) {
    const char c = command[at];
    if (c == ' ') {
      words.emplace_back();
    } else if (c == '\\' && at + 1 < command.size()) {
      words.back() += command[++at];
    } else if (command.substr(at).starts_with("$'")) {
      const size_t end = command.find('\'', at + 2);
      if (end == std::string_view::npos) return std::nullopt;
      words.back() += without_escapes(command.substr(at + 2, end - at - 2));
      at = end;
    } else if (c == '\'' || c == '"') {
      const size_t end = command.find(c, at + 1);
      const std::string_view inside = command.substr(at + 1, end - at - 1);
      if (end == std::string_view::npos ||
          (c == '"' && inside.find_first_of("$`\\") != std::string_view::npos))
        return std::nullopt;
      words.back() += inside;
      at = end;
    } else if (std::string_view("$|&;<>()`*#").find(c) != std::string_view::npos) {
      return std::nullopt;
    } else {
      words.back() += c;
    }
  }
  return words;
}

std::string assignment(std::string_view name, std::string value, bool prepends, Shell shell) {
  if (prepends && is_for_windows(shell)) value = replaced(value, "/", "\\") + ";";
  if (shell == Shell::PowerShell) {
    return formatted("$env:{} = {}{}", name, always_quoted(value, shell),
                     prepends ? formatted(" + $env:{}", name) : "");
  }
  if (shell == Shell::Cmd) {
    std::string word = always_quoted(formatted("{}={}", name, value), shell);
    return "set " + word.insert(word.size() - 1, prepends ? formatted("%{}%", name) : "");
  }
  return formatted("{} {} {}{}", shell == Shell::Fish ? "set -gx" : "setenv", name,
                   quoted(value, shell), prepends ? formatted(":\"${}\"", name) : "");
}

std::string removal(std::string_view name, Shell shell) {
  switch (shell) {
    case Shell::Fish: return "set -e " + quoted(name, shell);
    case Shell::Csh: return "unsetenv " + quoted(name, shell);
    case Shell::Cmd: return "set " + always_quoted(formatted("{}=", name), shell);
    default: return "Remove-Item " + quoted(formatted("Env:{}", name), shell);
  }
}

std::string invocation(std::vector<std::string> words, Shell shell) {
  if (is_for_windows(shell)) words[0] = replaced(words[0], "/", "\\");
  const std::string line = words_in(words, shell);
  return shell == Shell::PowerShell && line.starts_with('\'') ? "& " + line : line;
}

}  // namespace

std::string command_line(const std::vector<std::string>& words) {
  return words_in(words, Shell::Posix);
}

std::string set_command(std::string_view variable, std::string_view value) {
  return formatted("export {}={}", variable, quoted(value, Shell::Posix));
}

std::string unset_command(std::string_view variable) {
  return "unset " + quoted(variable, Shell::Posix);
}

std::string prepend_command(std::string_view variable, std::string_view folder,
                            bool list_is_empty) {
  return set_command(variable, folder) + (list_is_empty ? "" : formatted(":\"${}\"", variable));
}

std::string in_shell(const std::string& command, Shell shell) {
  if (shell == Shell::Posix) return command;
  std::string_view rest = command;
  if (consume_prefix(rest, "export ")) {
    const std::string_view name = rest.substr(0, rest.find('='));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    const bool prepends = consume_suffix(rest, formatted(":\"${}\"", name));
    const auto value = posix_words(rest);
    return value && value->size() == 1 ? assignment(name, value->front(), prepends, shell)
                                       : command;
  }
  const auto words = posix_words(command);
  if (!words) return command;
  if (words->size() == 2 && words->front() == "unset") return removal(words->back(), shell);
  return invocation(*words, shell);
}

}  // namespace willrun
