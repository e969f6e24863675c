#pragma once

#include "report/json_values.h"

namespace willrun {

Json device_json(const Device& device);

/// That of the only machine; of several, every field is null.
Json host_json(const std::vector<Machine>& machines);

}  // namespace willrun
