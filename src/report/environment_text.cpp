#include "report/environment_text.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "report/findings_text.h"
#include "report/gist.h"
#include "report/packages_text.h"

namespace willrun {
namespace {

void write_answer(Page& page, const PythonInstall& install, const Result& result) {
  const auto deciding = static_cast<size_t>(
      std::ranges::count(result.packages, result.verdict(), &PackageVerdict::verdict));
  const bool is_part = deciding > 0 && deciding < result.packages.size();
  page.labelled(verdict_cell(result.verdict()),
                formatted("{}{} for GPUs in {}", is_part ? formatted("{} of ", deciding) : "",
                          counted(result.packages.size(), "package"), describe_python(install)));
}

/// Where no title stands above it, the message must name the package.
Finding naming_its_package(Finding finding) {
  if (finding.package.empty()) return finding;
  finding.message = after_its_package(finding, message_with_path(finding));
  finding.file.clear();
  return finding;
}

struct PackageSection {
  std::vector<Finding> findings;
  std::vector<std::string> likewise;
};

/// By package. What is about none of those that are listed is under the empty name.
using PackageSections = std::map<std::string, PackageSection>;

PackageSections sections_of(const Gist& gist, const Result& result) {
  PackageSections sections;
  for (const Point& point : gist.points) {
    Finding finding = *point.finding->first;
    if (!point.likewise.empty())
      finding.message += "; likewise in " + list_in_words(point.likewise);
    const bool is_listed = package_named(finding.package, result) != nullptr;
    PackageSection& section = sections[is_listed ? finding.package : ""];
    section.findings.push_back(is_listed ? std::move(finding) : naming_its_package(finding));
    append(section.likewise, point.likewise);
  }
  return sections;
}

/// The package, and those that share its fault and its verdict, which are added to `titled`.
std::string title_of_section(const PackageVerdict& package, const PackageSection& section,
                             const Result& result, std::vector<std::string>& titled) {
  std::string title = title_of(package);
  for (const std::string& name : section.likewise) {
    const PackageVerdict* other = package_named(name, result);
    if (other == nullptr || other->verdict != package.verdict) continue;
    title += ", " + title_of(*other);
    titled.push_back(name);
  }
  return title;
}

/// Those that have nothing to show, in a line for each verdict.
void write_quiet_packages(Page& page, const std::vector<PackageVerdict>& quiet,
                          const std::vector<std::string>& titled) {
  std::map<Verdict, std::vector<std::string>, std::greater<>> by_verdict;
  for (const PackageVerdict& package : quiet) {
    if (!contains(titled, package.name)) by_verdict[package.verdict].push_back(title_of(package));
  }
  for (const auto& [verdict, titles] : by_verdict)
    page.labelled(verdict_cell(verdict), join(titles, ", "));
}

void write_packages(Page& page, const Gist& gist, const Result& result) {
  PackageSections sections = sections_of(gist, result);
  std::vector<Fix> written;
  // What is about no one package, such as a GPU that is in the way, comes before them all.
  write_findings(page, {}, sections[""].findings, &written);

  std::vector<std::string> titled;
  for (const bool is_requested : {true, false}) {
    std::vector<PackageVerdict> quiet;
    for (const PackageVerdict& package : result.packages) {
      if (package.is_requested != is_requested) continue;
      const PackageSection& section = sections[package.name];
      if (section.findings.empty()) {
        quiet.push_back(package);
        continue;
      }
      page.labelled(verdict_cell(package.verdict),
                    title_of_section(package, section, result, titled));
      write_findings(page, {}, section.findings, &written);
    }
    write_quiet_packages(page, quiet, titled);
  }
}

}  // namespace

void write_environment(Page& page, const PythonInstall& install, const Result& result) {
  const std::vector<ResultGroup> places = {{result.machine, Results(&result, 1)}};
  const SharedFindings shared = share_findings(places);
  const Gist gist = gist_of(shared, places, page.verbose());
  write_answer(page, install, result);
  write_packages(page, gist, result);
  if (page.verbose()) return;
  if (const std::string note = least_driver_note(result); !note.empty())
    page.labelled(severity_cell(Severity::Note), note);
  write_left_out(page, gist.left_out);
}

}  // namespace willrun
