#pragma once

#include <string>

#include "catalog/catalog.h"
#include "host/capture.h"

namespace willrun {

/// Whether `read_pasted_text` made this capture.
bool is_pasted(const host::Capture& capture);

/// The machine of such a capture. Without a GPU it has a blind spot, since a text proves no
/// absence.
Machine pasted_machine(const host::Capture& capture, const Catalog& catalog, std::string name);

/// Whether `machine` has each GPU of `pasted`, and differs from it in nothing that both know.
bool may_be_same_machine(const Machine& pasted, const Machine& here);

}  // namespace willrun
