#pragma once

#include <nanobind/nanobind.h>

namespace willrun {

void bind_routing(nanobind::module_& module);

}  // namespace willrun
