#pragma once

#include "io/decoder.h"

namespace willrun {

std::unique_ptr<Decoder> make_xz_decoder(CompressedInput input);
std::unique_ptr<Decoder> make_bzip2_decoder(CompressedInput input);

}  // namespace willrun
