#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/variables.h"

namespace willrun::host {

/// The path of the program `name` on the PATH of `variables`. Folders that are relative are passed
/// over, since the current one may hold what is being inspected.
std::optional<std::string> find_program(const std::string& name, const Variables& variables);

/// A program whose input is given at its start, and whose output is read as it comes. Destroying
/// this kills it. Any number may run at once, each used by one thread at a time. A wait throws
/// Cancelled when the thread is cancelled.
class PipedChild {
 public:
  static constexpr size_t kMostErrorBytes = 4096;

  /// Throws Error if it cannot start.
  PipedChild(const std::string& program, const std::vector<std::string>& arguments,
             const Variables& variables, std::string input);
  ~PipedChild();
  PipedChild(const PipedChild&) = delete;
  PipedChild& operator=(const PipedChild&) = delete;
  PipedChild(PipedChild&&) = delete;
  PipedChild& operator=(PipedChild&&) = delete;

  /// Reads what stdout has into `out`, which is not empty, and returns the length. That is 0 once
  /// the program has ended, and there is none if nothing came before `end`.
  std::optional<size_t> read(std::span<char> out, std::chrono::steady_clock::time_point end);

  /// Once it has ended: its exit status, or 128 + N for signal N.
  [[nodiscard]] int status() const;
  /// The front of what it wrote to stderr.
  [[nodiscard]] const std::string& errors() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace willrun::host
