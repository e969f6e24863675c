#pragma once

#include <string>
#include <vector>

#include "route/rules.h"

namespace willrun {

/// Throws Error where two rules give one id different backends, or one key different values. The
/// lists are of one kind.
void refuse_conflicts(const std::vector<const RuleList*>& lists);

/// Each range of ids may get each key, so their product bounds time and memory. Throws Error.
void refuse_too_many_settings(const std::vector<RuleList>& lists);

/// One for each backend or key of the rules that is not among `known`, with the nearest that is.
std::vector<RuleWarning> unknown_names(const RuleList& list, const std::vector<std::string>& known);

/// The backends of PyTorch and willrun. A program may register more.
std::vector<std::string> usual_backends();

}  // namespace willrun
