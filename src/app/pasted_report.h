#pragma once

#include "app/check.h"
#include "model/listed_packages.h"

namespace willrun {

/// The machine and the packages that a log itself describes, where they stand in for those here.
class PastedReport {
 public:
  /// Decides what to take from `log`, and points `request` at its machine, so it must outlive that.
  /// `python` is the environment that the log's traceback names, if it names one and that is here.
  /// It is reset if it only happens to have the same path.
  PastedReport(std::string_view log, bool names_environment, std::optional<PythonInstall>& python,
               CheckRequest& request, const Catalog& catalog);
  PastedReport(const PastedReport&) = delete;
  PastedReport(PastedReport&&) = delete;
  PastedReport& operator=(const PastedReport&) = delete;
  PastedReport& operator=(PastedReport&&) = delete;
  ~PastedReport() = default;

  /// Whether the log is from elsewhere, so that nothing here may be guessed to be its cause.
  [[nodiscard]] bool is_used() const { return has_machine_ || has_packages(); }
  [[nodiscard]] bool has_packages() const { return packages_.has_value(); }

  /// Adds the packages' results to a finished check, and a note of what was taken from the text.
  void complete(CheckReport& check) const;
  /// Makes each cause that lies in the pasted machine say so. A package's names the packages.
  void name_source(std::vector<Recognition>& recognised) const;

 private:
  /// Whether the text gave nothing to check.
  [[nodiscard]] bool is_blank() const {
    return has_machine_ && !packages_ && machines_.machines.front().devices.empty();
  }

  const Catalog* catalog_;
  DevicesReport machines_;
  bool has_machine_ = false;
  std::optional<PackageList> packages_;
  HostInfo host_;  // as the text has it
};

}  // namespace willrun
