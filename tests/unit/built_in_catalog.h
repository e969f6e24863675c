#pragma once

#include "catalog/catalog.h"

namespace willrun {

inline const Catalog& catalog() {
  static const Catalog loaded = Catalog::load();
  return loaded;
}

}  // namespace willrun
