#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "catalog/catalog.h"
#include "model/reports.h"

// What can be said of an error from the log alone, where no check confirms a cause.

namespace willrun {

/// Puts the last part of the subject's path in the place of each {}. Only a plain name is quoted,
/// since anything else may be a secret.
std::string with_subject(std::string text, std::string_view subject);

/// Gives the error the meaning and advice of the first row of error-cases.tsv that fits it.
void narrow(Recognition& error, const std::function<bool(const std::string&)>& log_holds,
            const Catalog& catalog);

/// For missing GPU code in a build that was not seen: says which builds have code for this GPU.
void advise_for_device(Recognition& error, const Device& device, bool may_be_torch,
                       const Catalog& catalog);

}  // namespace willrun
