#include "report/shared_findings_text.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"
#include "report/findings_text.h"
#include "report/gist.h"
#include "report/packages_text.h"

namespace willrun {
namespace {

constexpr size_t kLongestLabel = 20;  // a longer one gets a line of its own

size_t room_for_label(const std::string& label) {
  const size_t length = character_count(printable(label));
  return length <= kLongestLabel ? length : 0;
}

void write_for_places(Page& page, const std::string& label, Severity severity, std::string text) {
  Cell cell{label, severity_cell(severity).ink};
  if (room_for_label(label) == 0) page.line({std::exchange(cell, {})}, 2);
  if (severity != Severity::Error) text = formatted("{}: {}", severity_id(severity), text);
  page.labelled(cell, text);
}

std::string describe_point(const Page& page, const Point& point) {
  Finding finding = *point.finding->first;
  finding.message = point.finding->message.text("or");
  std::string text = after_its_package(finding, shown_message(page, finding));
  if (!point.likewise.empty()) text += "; likewise in " + list_in_words(point.likewise);
  return text;
}

void write_shared_fixes(Page& page, const SharedFinding& finding,
                        const std::vector<ResultGroup>& places, std::vector<Fix>& written) {
  constexpr size_t kMostForSomePlaces = 3;
  size_t for_some = 0;
  for (const SharedFix& shared : finding.fixes) {
    Fix fix{.text = shared.text.text("and"), .actions = shared.actions, .shell = shared.shell};
    if (is_written(fix, written)) continue;
    const bool is_for_some = shared.places != finding.places;
    if (is_for_some && ++for_some > kMostForSomePlaces && !page.verbose()) continue;
    written.push_back(fix);
    if (is_for_some) fix.text = formatted("({}) {}", label_for(shared.places, places), fix.text);
    write_fix(page, "fix", fix);
  }
  if (for_some > kMostForSomePlaces && !page.verbose())
    page.labelled({}, "-v shows the fixes for the other machines");
}

}  // namespace

void write_shared_findings(Page& page, const std::vector<ResultGroup>& places) {
  const SharedFindings shared = share_findings(places);
  const Gist gist = gist_of(shared, places, page.verbose());
  std::map<std::string, PlaceSet> driver_notes;
  for (size_t place = 0; place < places.size() && !page.verbose(); ++place) {
    if (const std::string note = least_driver_note(places[place].result()); !note.empty())
      driver_notes[note].push_back(place);
  }
  if (gist.points.empty() && driver_notes.empty()) return;

  size_t room = 0;
  for (const Point& point : gist.points)
    room = std::max(room, room_for_label(label_for(point.finding->places, places)));
  for (const auto& [note, set] : driver_notes)
    room = std::max(room, room_for_label(label_for(set, places)));
  page.gap();
  page.widen_labels(room);
  std::vector<Fix> written;
  for (const Point& point : gist.points) {
    write_for_places(page, label_for(point.finding->places, places), point.finding->first->severity,
                     describe_point(page, point));
    write_origins(page, {point.finding->first});
    if (point.with_fixes) write_shared_fixes(page, *point.finding, places, written);
  }
  for (const auto& [note, set] : driver_notes)
    write_for_places(page, label_for(set, places), Severity::Note, note);
  write_left_out(page, gist.left_out);
  page.widen_labels(0);
}

}  // namespace willrun
