#pragma once

#include "catalog/catalog.h"
#include "model/container_start.h"
#include "model/verdict.h"

namespace willrun {

/// The machine's GPUs as a container of the image gets them, to judge its contents for.
Machine as_seen_inside(Machine machine, const StartFacts& start, const Catalog& catalog);

/// Adds what happens as the container starts to a result of judging those contents.
void judge_start(Result& result, const StartFacts& start, const Machine& outside,
                 const Catalog& catalog);

}  // namespace willrun
