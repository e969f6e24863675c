#pragma once

#include <nanobind/nanobind.h>

namespace willrun::python {

void bind_static_runtime(nanobind::module_& module);

}  // namespace willrun::python
