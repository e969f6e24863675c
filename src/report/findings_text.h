#pragma once

#include <vector>

#include "model/verdict.h"
#include "report/page.h"

namespace willrun {

Cell verdict_cell(Verdict verdict);
Cell severity_cell(Severity severity);

/// The findings, the first labelled with `headline`, and then the fixes of the first kind.
/// Unless the page is verbose, long lists are cut short. Fixes in `written` are not repeated.
void write_findings(Page& page, const Cell& headline, const std::vector<Finding>& findings,
                    std::vector<Fix>* written = nullptr);

/// Says which layers of an image, or which lines of a lock, the findings come from.
void write_origins(Page& page, const std::vector<const Finding*>& findings);

void write_fix(Page& page, std::string_view label, const Fix& fix);
/// Whether the same commands, or for a fix without any the same words, are among `written`.
bool is_written(const Fix& fix, const std::vector<Fix>& written);

/// Says how many more findings -v has, if it has any.
void write_left_out(Page& page, size_t findings);

/// Whether it is a note that does not matter beside an error.
bool is_aside(const Finding& finding);

/// "package: text", unless the text starts with the package's name.
std::string after_its_package(const Finding& finding, const std::string& text);

/// Messages name a file by its base name; a reader may need the whole path to find it.
std::string message_with_path(const Finding& finding);
/// The same, and unless the page is verbose, with a long C++ symbol shortened.
std::string shown_message(const Page& page, const Finding& finding);

}  // namespace willrun
