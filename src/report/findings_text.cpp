#include "report/findings_text.h"

#include <algorithm>

#include <map>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "report/commands.h"
#include "report/symbol_text.h"

namespace willrun {
namespace {

constexpr size_t kMostOfOneCode = 3;
constexpr size_t kMostNotes = 3;

void write_fixes(Page& page, const std::vector<const Finding*>& findings,
                 std::vector<Fix>& earlier) {
  std::vector<Fix> written;
  const auto repeats = [](const Fix& fix, const std::vector<Fix>& others) {
    return std::ranges::any_of(others, [&](const Fix& other) {
      return other.text == fix.text || (!fix.actions.empty() && other.actions == fix.actions);
    });
  };
  for (const Finding* finding : findings) {
    // The fixes for what else is wrong may no longer be needed after these.
    const bool wanted =
        finding->code == findings.front()->code && finding->severity != Severity::Note;
    if (!wanted && !page.verbose()) continue;
    for (const Fix& fix : finding->fixes) {
      if (repeats(fix, written) || is_written(fix, earlier)) continue;
      written.push_back(fix);
      write_fix(page, "fix", fix);
    }
  }
  append(earlier, std::move(written));
}

/// "uv.lock:812, by app -> vllm -> torch"; empty where there is nothing to tell.
std::string describe_origin(const LockOrigin& origin) {
  std::vector<std::string> parts;
  if (origin.line != 0) parts.push_back(formatted("{}:{}", origin.file, origin.line));
  if (origin.chain.size() > 1) parts.push_back(join(origin.chain, " -> "));
  return join(parts, ", by ");
}

}  // namespace

std::string after_its_package(const Finding& finding, const std::string& text) {
  if (finding.package.empty() || (finding.origin && text.starts_with(finding.package + " ")))
    return text;
  return formatted("{}: {}", finding.package, text);
}

std::string message_with_path(const Finding& finding) {
  const std::string_view name = base_name(finding.file);
  if (name.empty() || !finding.message.starts_with(name)) return finding.message;
  return finding.file + finding.message.substr(name.size());
}

std::string shown_message(const Page& page, const Finding& finding) {
  std::string message = message_with_path(finding);
  if (page.verbose()) return formatted("{} [{}]", message, code_id(finding.code));
  if (finding.symbol.empty()) return message;
  if (const size_t at = message.find(finding.symbol); at != std::string::npos)
    message.replace(at, finding.symbol.size(), short_symbol(finding.symbol));
  return message;
}

bool is_aside(const Finding& finding) {
  return finding.severity == Severity::Note && !finding.is(Trait::AlwaysShown);
}

bool is_written(const Fix& fix, const std::vector<Fix>& written) {
  return std::ranges::any_of(written, [&](const Fix& other) {
    return other.actions == fix.actions &&
           (fix.actions.empty() ? other.text == fix.text : other.shell == fix.shell);
  });
}

void write_origins(Page& page, const std::vector<const Finding*>& findings) {
  std::vector<ImageLayer> layers;
  std::vector<std::string> origins;
  for (const Finding* finding : findings) {
    if (finding->severity == Severity::Note && !page.verbose()) continue;
    if (finding->layer) add_unique(layers, *finding->layer);
    if (finding->origin) add_unique(origins, describe_origin(*finding->origin));
  }
  std::erase(origins, "");
  for (const std::string& origin : origins) page.labelled({"from", Ink::Dim}, origin);
  for (const ImageLayer& layer : layers) {
    // A build's step may hold a secret.
    const bool has_step = !layer.step.empty() && !page.is_public();
    page.labelled({"from", Ink::Dim},
                  formatted("layer {}{}{}", layer.number, has_step ? ", made by " : "",
                            has_step ? layer.step : ""));
  }
}

void write_left_out(Page& page, size_t findings) {
  if (findings > 0)
    page.labelled({}, formatted("and {}; -v shows all", counted(findings, "more finding")));
}

Cell severity_cell(Severity severity) {
  if (severity == Severity::Error) return {"error", Ink::Red};
  return {std::string(severity_id(severity)),
          severity == Severity::Warning ? Ink::Yellow : Ink::Dim};
}

void write_fix(Page& page, std::string_view label, const Fix& fix) {
  const auto* edit = fix.find<EditRequirements>();
  const std::vector<std::string> lines =
      edit != nullptr ? lines_of(*edit) : std::vector<std::string>();
  const std::vector<std::string> commands = commands_of(fix);
  page.labelled({std::string(label), Ink::Bold},
                fix.text + (lines.empty() && commands.empty() ? "" : ":"));
  for (const std::string& line : lines) page.command(line);
  if (!lines.empty() && !commands.empty()) page.labelled({}, "and where it is to run:");
  for (const std::string& command : commands) page.command(command);
}

Cell verdict_cell(Verdict verdict) {
  Ink ink = Ink::Red;
  if (verdict <= Verdict::Unknown) ink = Ink::Yellow;
  if (verdict == Verdict::Unused) ink = Ink::Dim;
  if (verdict == Verdict::Runs) ink = Ink::Green;
  return {std::string(verdict_id(verdict)), ink};
}

void write_findings(Page& page, const Cell& headline, const std::vector<Finding>& findings,
                    std::vector<Fix>* written) {
  std::map<Code, size_t> seen;
  std::vector<const Finding*> shown;
  size_t left_out = 0;
  size_t notes = 0;
  for (const Finding& finding : findings) {
    const bool first = &finding == &findings.front();
    const bool failed = findings.front().severity == Severity::Error;
    const bool is_surplus = ++seen[finding.code] > kMostOfOneCode ||
                            (is_aside(finding) && (failed || ++notes > kMostNotes));
    if (is_surplus && !page.verbose()) {
      ++left_out;
      continue;
    }
    shown.push_back(&finding);
    page.labelled(first && !headline.text.empty() ? headline : severity_cell(finding.severity),
                  shown_message(page, finding));
  }
  write_left_out(page, left_out);
  write_origins(page, shown);
  std::vector<Fix> none;
  write_fixes(page, shown, written != nullptr ? *written : none);
}

}  // namespace willrun
