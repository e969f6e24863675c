// willrun's C++17 API, which only wraps the C one: see willrun.h for what each call means.
// Copies share their handle. Failures throw willrun::Error.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <willrun/willrun.h>

namespace willrun {
inline namespace api_v1 {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

template <typename Value>
Value* checked(Value* value) {
  if (value == nullptr) throw Error(willrun_last_error());
  return value;
}

inline std::optional<std::string> optional_text(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

}  // namespace detail

inline std::string version() { return willrun_version(); }

class Device {
 public:
  [[nodiscard]] std::optional<std::string> text(const std::string& field) const {
    return detail::optional_text(willrun_device_text(machine_.get(), index_, field.c_str()));
  }
  [[nodiscard]] std::optional<std::int64_t> number(const std::string& field) const {
    const std::int64_t value = willrun_device_number(machine_.get(), index_, field.c_str());
    return value >= 0 ? std::optional(value) : std::nullopt;
  }
  /// Whether it is known to have a feature, such as "bf16".
  [[nodiscard]] bool has(const std::string& feature) const {
    return number("features." + feature) == 1;
  }

 private:
  friend class Machine;
  Device(std::shared_ptr<willrun_machine> machine, std::size_t index)
      : machine_(std::move(machine)), index_(index) {}

  std::shared_ptr<willrun_machine> machine_;
  std::size_t index_;
};

class Report {
 public:
  [[nodiscard]] std::string verdict() const { return willrun_report_verdict(handle_.get()); }
  [[nodiscard]] std::optional<std::string> choice() const {
    return detail::optional_text(willrun_report_choice(handle_.get()));
  }
  [[nodiscard]] std::string text() const { return willrun_report_text(handle_.get()); }
  [[nodiscard]] std::string json() const { return willrun_report_json(handle_.get()); }

 private:
  friend class Machine;
  explicit Report(willrun_report* handle) : handle_(detail::checked(handle), willrun_report_free) {}

  std::shared_ptr<willrun_report> handle_;
};

class Machine {
 public:
  /// Discovers this machine.
  Machine() : Machine(willrun_machine_open(nullptr)) {}
  explicit Machine(const std::string& name) : Machine(willrun_machine_open(name.c_str())) {}

  [[nodiscard]] Machine with_fresh_memory() const {
    return Machine(willrun_machine_with_fresh_memory(handle_.get()));
  }
  [[nodiscard]] std::string json() const { return willrun_machine_json(handle_.get()); }

  [[nodiscard]] std::vector<Device> devices() const {
    std::vector<Device> all;
    for (std::size_t i = 0; i < willrun_device_count(handle_.get()); ++i)
      all.push_back({handle_, i});
    return all;
  }

  [[nodiscard]] std::string runs(const std::string& targets) const {
    return detail::checked(willrun_runs(handle_.get(), targets.c_str()));
  }

  /// Of the active Python environment.
  [[nodiscard]] Report check() const { return Report(willrun_check(handle_.get(), nullptr)); }
  [[nodiscard]] Report check(const std::string& path) const {
    return Report(willrun_check(handle_.get(), path.c_str()));
  }

  [[nodiscard]] Report pick(const std::vector<std::string>& candidates) const {
    std::vector<const char*> paths;
    paths.reserve(candidates.size());
    for (const std::string& candidate : candidates) paths.push_back(candidate.c_str());
    return Report(willrun_pick(handle_.get(), paths.data(), paths.size()));
  }

 private:
  explicit Machine(willrun_machine* handle)
      : handle_(detail::checked(handle), willrun_machine_free) {}

  std::shared_ptr<willrun_machine> handle_;
};

}  // namespace api_v1
}  // namespace willrun
