#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/routing.h"

// PyTorch reads its rules with Python's strip, int and float, which know all of Unicode.

namespace willrun {

/// str.strip. The result borrows from `text`.
std::string_view python_strip(std::string_view text);

/// What the pattern \d+ matches, as ASCII digits without leading zeros.
std::optional<std::string> python_digits(std::string_view text);

/// int(text), as Python would print it.
std::optional<std::string> python_int(std::string_view text);

/// float(text), except for "inf" and "nan".
std::optional<double> python_float(std::string_view text);

/// A setting's value as PyTorch types it.
SettingValue typed_value(std::string_view text);

}  // namespace willrun
